//! Where an OpenCL library may be.

pub use super::library::NOT_FOUND;
use std::path::{Path, PathBuf};

/// Android's folders, where `L` stands for `lib64` or `lib`.
const VENDOR: &[&str] = &["vendor/L", "system/vendor/L"];
const MALI: &[&str] = &["vendor/L/egl", "system/vendor/L/egl", "system/L/egl"];
const ANY: &[&str] = &["vendor/L", "system/vendor/L", "system/L", "odm/L", "system_ext/L"];

/// Each name, and the folders in which it is looked for after the system's own search.
/// Mali's and PowerVR's own files come before `libOpenCL.so`, which may be a loader that lacks them.
const LIBRARIES: &[(&str, &[&str])] = &[
    ("libOpenCL.so.1", &[]),
    ("libGLES_mali.so", MALI),
    ("libmali.so", &["vendor/L"]),
    ("libPVROCL.so", VENDOR),
    ("libOpenCL.so", ANY),
    ("libOpenCL_adreno.so", &["vendor/L", "odm/L"]),
    ("libOpenCL_system.so", &["system/L", "system_ext/L"]),
    ("libOpenCL-pixel.so", ANY),
    ("libOpenCL-car.so", ANY),
    ("libOpenCL_honor.so", &["product_h/L"]),
    ("libllvm-a3xx.so", ANY),
];

/// A library to try.
pub struct Candidate {
    pub library: String,
    /// Whether it is known not to be there, which saves starting a worker for it.
    pub is_absent: bool,
}

impl Candidate {
    /// A library of which only the system's loader can tell whether it is there. Since macOS 11, the
    /// system's libraries load by their paths although they have no files.
    pub fn named(library: &str) -> Self {
        Self { library: library.into(), is_absent: false }
    }

    /// One of the many places in which an Android vendor may have put a file.
    fn file(path: &Path) -> Self {
        Self {
            library: path.display().to_string(),
            is_absent: matches!(path.try_exists(), Ok(false)),
        }
    }
}

/// Every library to try, in order. `root` is the top of the file system.
pub fn candidates(root: &Path) -> Vec<Candidate> {
    candidates_on(std::env::consts::OS, root)
}

fn candidates_on(system: &str, root: &Path) -> Vec<Candidate> {
    match system {
        "windows" => return vec![Candidate::named("OpenCL.dll")],
        "macos" => {
            return vec![Candidate::named("/System/Library/Frameworks/OpenCL.framework/OpenCL")];
        }
        _ => {}
    }
    let folder =
        |name: &str| root.join(name.replace('L', if usize::BITS == 64 { "lib64" } else { "lib" }));
    let is_android = ["vendor", "system"].iter().any(|top| root.join(top).exists());
    let mut paths = Vec::new();
    for &(name, folders) in LIBRARIES {
        paths.push(Candidate::named(name));
        if is_android {
            let mut folders: Vec<_> = folders.iter().map(|name| folder(name)).collect();
            if name.contains("mali") {
                folders.extend(
                    ["vendor/L", "vendor/L/egl"].into_iter().flat_map(|name| chips(&folder(name))),
                );
            }
            paths.extend(folders.iter().map(|folder| Candidate::file(&folder.join(name))));
        }
    }
    paths
}

/// The folders that MediaTek names after its chips, such as `mt6895`.
fn chips(parent: &Path) -> Vec<PathBuf> {
    let entries = parent.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("mt"));
    let mut folders: Vec<_> =
        named.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_macs_library_is_tried_although_it_has_no_file() {
        let [framework] = &candidates_on("macos", Path::new("/"))[..] else {
            panic!("a Mac has one")
        };
        assert!(framework.library.ends_with("OpenCL.framework/OpenCL") && !framework.is_absent);
    }
}
