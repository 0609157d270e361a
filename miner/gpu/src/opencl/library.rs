//! Opens an OpenCL library in the ways that phones need, and says why one does not open.

use super::api::Calls;
use crate::interface::Progress;
use adit_common::fault::Fault;
use adit_common::text::printable;
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};

/// The message for a library that is simply not there.
pub const NOT_FOUND: &str = "not found";

pub fn load(path: &str, progress: Progress) -> Result<Calls, Fault> {
    progress("loading the library");
    // Drivers start threads and set exit handlers, so a library is never unloaded.
    let library = &*Box::leak(Box::new(open(path).map_err(|error| diagnose(path, &error))?));
    // SAFETY: a library that has these names gives them the signatures that Android's and OpenCL's
    // headers do. If it does not, only this worker is lost.
    let calls = unsafe {
        type Pointer = unsafe extern "C" fn(*const c_char) -> *mut c_void;
        // On a Pixel the library has to be switched on, and then hands out the functions itself.
        let enable = library.get::<unsafe extern "C" fn()>(b"enableOpenCL\0").ok();
        let pixel = enable.zip(library.get::<Pointer>(b"loadOpenCLPointer\0").ok());
        pixel.iter().for_each(|(enable, _)| enable());
        Calls::load(|name: &CStr| {
            let address = match &pixel {
                Some((_, pointer)) => pointer(name.as_ptr()),
                None => *library.get::<*mut c_void>(name.to_bytes_with_nul()).ok()?,
            };
            Some(address).filter(|address| !address.is_null())
        })
    };
    calls.map_err(|name| {
        Fault::Driver(format!(
            "missing symbol: it has no {name}, so it is not a whole OpenCL 1.1 library"
        ))
    })
}

fn diagnose(path: &str, error: &str) -> Fault {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
    // Each list has the words of glibc, of bionic, and then of other systems.
    let absent = [
        &format!("{path}: cannot open shared object file: No such file")[..],
        &format!("library \"{path}\" not found"),
        "(no such file",
        "(os error 126)",
    ];
    let error = printable(error);
    Fault::Driver(if says(&absent) {
        NOT_FOUND.into()
    } else if says(&["wrong ELF class", "-bit instead of", "(os error 193)"]) {
        format!("wrong bitness: this adit needs a {}-bit library ({error})", usize::BITS)
    } else if says(&["undefined symbol", "cannot locate symbol"]) {
        format!("missing symbol: it needs one that its own dependencies lack ({error})")
    } else {
        format!("it does not load ({error})")
    })
}

/// The loader's own message is the cause of libloading's error.
fn with_causes(error: libloading::Error) -> String {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
}

#[cfg(windows)]
fn open(path: &str) -> Result<Library, String> {
    // SAFETY: loading runs the library's own code, which is why this happens in a worker.
    unsafe { Library::new(path) }.map_err(with_causes)
}

#[cfg(unix)]
fn open(path: &str) -> Result<Library, String> {
    use libloading::os::unix::{self, RTLD_NOW};

    // SAFETY: loading runs the library's own code, which is why this happens in a worker.
    let library = unsafe { unix::Library::open(Some(path), RTLD_NOW) }.or_else(|error| {
        let handle = std::ffi::CString::new(path).ok().and_then(|path| open_in_sphal(&path));
        // SAFETY: the handle comes from the system's loader, and nothing else owns it.
        handle
            .map(|handle| unsafe { unix::Library::from_raw(handle) })
            .ok_or_else(|| with_causes(error))
    });
    library.map(Library::from)
}

/// Android lets only the linker namespace `sphal` see the vendor's drivers. Neither way into it is
/// a public API, so both are tried. Other systems have neither.
#[cfg(unix)]
fn open_in_sphal(path: &CStr) -> Option<*mut c_void> {
    use libloading::os::unix::{Library, RTLD_NOW};
    use std::ffi::c_int;

    /// bionic's `android_dlextinfo`.
    #[repr(C)]
    struct Extras {
        flags: u64,
        reserved: [usize; 2],
        descriptors: [c_int; 2],
        offset: i64,
        namespace: *mut c_void,
    }
    const USE_NAMESPACE: u64 = 0x200;
    type LoadSphal = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;
    type GetNamespace = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    type OpenWith = unsafe extern "C" fn(*const c_char, c_int, *const Extras) -> *mut c_void;

    let present = |handle: *mut c_void| Some(handle).filter(|handle| !handle.is_null());
    // SAFETY: the signature is that of AOSP's vndksupport/linker.h, and the library stays loaded.
    let through_support = || unsafe {
        let support = Box::leak(Box::new(Library::new("libvndksupport.so").ok()?));
        present(support.get::<LoadSphal>(b"android_load_sphal_library\0").ok()?(
            path.as_ptr(),
            RTLD_NOW,
        ))
    };
    // SAFETY: the signatures and `Extras` are those of bionic's android/dlext.h and its linker.
    let through_linker = || unsafe {
        let linker = Box::leak(Box::new(Library::new("libdl.so").ok()?));
        let find = linker.get::<GetNamespace>(b"__loader_android_get_exported_namespace\0").ok()?;
        let namespace = present(find(c"sphal".as_ptr()))?;
        let extras = Extras {
            flags: USE_NAMESPACE,
            reserved: [0; 2],
            descriptors: [0; 2],
            offset: 0,
            namespace,
        };
        present(linker.get::<OpenWith>(b"android_dlopen_ext\0").ok()?(
            path.as_ptr(),
            RTLD_NOW,
            &extras,
        ))
    };
    through_support().or_else(through_linker)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_messages_of_bionic_get_their_diagnoses() {
        for (error, diagnosis) in [
            (r#"dlopen failed: library "libOpenCL.so" not found"#, NOT_FOUND),
            (
                r#"dlopen failed: library "libgsl.so" not found: needed by libOpenCL.so"#,
                "it does not load",
            ),
            (
                r#"dlopen failed: "/vendor/lib/libOpenCL.so" is 32-bit instead of 64-bit"#,
                "wrong bitness",
            ),
            (
                r#"dlopen failed: cannot locate symbol "gsl_init" referenced by "x""#,
                "missing symbol",
            ),
        ] {
            let found = diagnose("libOpenCL.so", error).to_string();
            assert!(found.starts_with(diagnosis), "{error} gave {found}");
        }
    }
}
