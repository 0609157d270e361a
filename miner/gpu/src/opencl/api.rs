//! The OpenCL 1.1 calls and constants in use, and the conventions that the calls share.

use adit_common::fault::Fault;
use adit_common::text::printable;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

/// Any OpenCL object.
pub type Handle = *mut c_void;
pub type Status = i32;

pub const COMPLETE: i32 = 0;
pub const DEVICE_NOT_FOUND: Status = -1;
pub const COMPILER_NOT_AVAILABLE: Status = -3;
pub const PLATFORM_NOT_FOUND: Status = -1001;
pub const DEVICE_TYPE_CPU: u64 = 1 << 1;
pub const DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
pub const MEM_READ_WRITE: u64 = 1;
pub const PLATFORM_NAME: u32 = 0x0902;
pub const DEVICE_TYPE: u32 = 0x1000;
pub const DEVICE_MAX_COMPUTE_UNITS: u32 = 0x1002;
pub const DEVICE_MAX_WORK_GROUP_SIZE: u32 = 0x1004;
pub const DEVICE_MAX_WORK_ITEM_SIZES: u32 = 0x1005;
pub const DEVICE_MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
pub const DEVICE_GLOBAL_MEM_SIZE: u32 = 0x101f;
pub const DEVICE_LOCAL_MEM_SIZE: u32 = 0x1023;
pub const DEVICE_COMPILER_AVAILABLE: u32 = 0x1028;
pub const DEVICE_NAME: u32 = 0x102b;
pub const DRIVER_VERSION: u32 = 0x102d;
pub const DEVICE_PROFILE: u32 = 0x102e;
pub const DEVICE_VERSION: u32 = 0x102f;
pub const DEVICE_EXTENSIONS: u32 = 0x1030;
pub const DEVICE_HOST_UNIFIED_MEMORY: u32 = 0x1035;
pub const DEVICE_LUID_VALID_KHR: u32 = 0x106c;
pub const DEVICE_LUID_KHR: u32 = 0x106d;
pub const CONTEXT_PLATFORM: isize = 0x1084;
pub const PROGRAM_BINARY_SIZES: u32 = 0x1165;
pub const PROGRAM_BINARIES: u32 = 0x1166;
pub const PROGRAM_BUILD_LOG: u32 = 0x1183;
pub const KERNEL_WORK_GROUP_SIZE: u32 = 0x11b0;
pub const EVENT_COMMAND_EXECUTION_STATUS: u32 = 0x11d3;
pub const DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: u32 = 0x4000;
pub const DEVICE_PCI_BUS_INFO_KHR: u32 = 0x410f;

/// The calls that only closing a device needs. Mining does not need them, so a library that
/// lacks one can still mine.
#[derive(Clone, Copy)]
pub struct Cleanup {
    pub finish: HandleCall,
    pub release_queue: HandleCall,
    pub release_kernel: HandleCall,
    pub release_program: HandleCall,
    pub release_context: HandleCall,
}

type HandleCall = unsafe extern "system" fn(Handle) -> Status;

impl Cleanup {
    /// # Safety
    ///
    /// `find` has to give the address of the OpenCL function of that name.
    unsafe fn load(find: impl Fn(&CStr) -> Option<*mut c_void>) -> Option<Self> {
        // SAFETY: each of these functions takes one handle and returns a status.
        let call =
            |name| Some(unsafe { std::mem::transmute::<*mut c_void, HandleCall>(find(name)?) });
        Some(Self {
            finish: call(c"clFinish")?,
            release_queue: call(c"clReleaseCommandQueue")?,
            release_kernel: call(c"clReleaseKernel")?,
            release_program: call(c"clReleaseProgram")?,
            release_context: call(c"clReleaseContext")?,
        })
    }
}

macro_rules! calls {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        /// A library's entry points. They stay valid, because the library is never unloaded.
        #[expect(non_snake_case, reason = "these are OpenCL's own names")]
        pub struct Calls {
            $(pub $name: unsafe extern "system" fn($($parameter),*) -> $result,)*
            pub cleanup: Option<Cleanup>,
        }

        impl Calls {
            /// Fails with the name of the first function that `find` does not have.
            ///
            /// # Safety
            ///
            /// `find` has to give the address of the OpenCL function of that name.
            pub unsafe fn load(find: impl Fn(&CStr) -> Option<*mut c_void>) -> Result<Self, &'static str> {
                // SAFETY: the caller vouches for `find`.
                let cleanup = unsafe { Cleanup::load(&find) };
                Ok(Self {cleanup, $($name: {
                    let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes());
                    let address = name.ok().and_then(&find).ok_or(stringify!($name))?;
                    // SAFETY: the type is the function's signature in the OpenCL 1.1 headers.
                    unsafe {
                        std::mem::transmute::<*mut c_void, unsafe extern "system" fn($($parameter),*) -> $result>(address)
                    }
                },)*})
            }
        }
    };
}

calls! {
    clGetPlatformIDs(u32, *mut Handle, *mut u32) -> Status;
    clGetPlatformInfo(Handle, u32, usize, *mut c_void, *mut usize) -> Status;
    clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> Status;
    clGetDeviceInfo(Handle, u32, usize, *mut c_void, *mut usize) -> Status;
    clCreateContext(*const isize, u32, *const Handle, Handle, Handle, *mut Status) -> Handle;
    clCreateCommandQueue(Handle, Handle, u64, *mut Status) -> Handle;
    clCreateBuffer(Handle, u64, usize, *mut c_void, *mut Status) -> Handle;
    clReleaseMemObject(Handle) -> Status;
    clCreateProgramWithSource(Handle, u32, *const *const u8, *const usize, *mut Status) -> Handle;
    clCreateProgramWithBinary(Handle, u32, *const Handle, *const usize, *const *const u8, *mut Status, *mut Status) -> Handle;
    clBuildProgram(Handle, u32, *const Handle, *const c_char, Handle, Handle) -> Status;
    clGetProgramInfo(Handle, u32, usize, *mut c_void, *mut usize) -> Status;
    clGetProgramBuildInfo(Handle, Handle, u32, usize, *mut c_void, *mut usize) -> Status;
    clCreateKernel(Handle, *const c_char, *mut Status) -> Handle;
    clGetKernelWorkGroupInfo(Handle, Handle, u32, usize, *mut c_void, *mut usize) -> Status;
    clSetKernelArg(Handle, u32, usize, *const c_void) -> Status;
    clEnqueueNDRangeKernel(Handle, Handle, u32, *const usize, *const usize, *const usize, u32, *const Handle, *mut Handle) -> Status;
    clEnqueueCopyBuffer(Handle, Handle, Handle, usize, usize, usize, u32, *const Handle, *mut Handle) -> Status;
    clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut c_void, u32, *const Handle, *mut Handle) -> Status;
    clEnqueueWriteBuffer(Handle, Handle, u32, usize, usize, *const u8, u32, *const Handle, *mut Handle) -> Status;
    clFlush(Handle) -> Status;
    clGetEventInfo(Handle, u32, usize, *mut c_void, *mut usize) -> Status;
    clReleaseEvent(Handle) -> Status;
}

/// `status` as a fault of `call`, unless it means success.
pub fn check(call: &str, status: Status) -> Result<(), Fault> {
    let name = match status {
        0 => return Ok(()),
        DEVICE_NOT_FOUND => "CL_DEVICE_NOT_FOUND",
        -2 => "CL_DEVICE_NOT_AVAILABLE",
        COMPILER_NOT_AVAILABLE => "CL_COMPILER_NOT_AVAILABLE",
        -4 => "CL_MEM_OBJECT_ALLOCATION_FAILURE",
        -5 => "CL_OUT_OF_RESOURCES",
        -6 => "CL_OUT_OF_HOST_MEMORY",
        -11 => "CL_BUILD_PROGRAM_FAILURE",
        -14 => "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
        -30 => "CL_INVALID_VALUE",
        -36 => "CL_INVALID_COMMAND_QUEUE",
        -42 => "CL_INVALID_BINARY",
        -54 => "CL_INVALID_WORK_GROUP_SIZE",
        -61 => "CL_INVALID_BUFFER_SIZE",
        PLATFORM_NOT_FOUND => "CL_PLATFORM_NOT_FOUND_KHR",
        _ => "an error",
    };
    let message = format!("{call} gave {name} ({status})");
    // Many drivers allocate a buffer only at its first use, so any call may be refused memory.
    let is_memory = matches!(status, -4 | -6 | -61) || call == "clCreateBuffer";
    Err(if is_memory { Fault::Memory(message) } else { Fault::Driver(message) })
}

/// Runs a call that returns an object and writes its status through a pointer.
pub fn create(call: &str, create: impl FnOnce(*mut Status) -> Handle) -> Result<Handle, Fault> {
    let mut status = 0;
    let handle = create(&raw mut status);
    check(call, status).map(|()| handle)
}

/// The answer to a `clGet…Info` call, given that call's last three parameters.
pub fn info(
    call: &str,
    get: impl Fn(usize, *mut c_void, *mut usize) -> Status,
) -> Result<Info, Fault> {
    let mut size = 0;
    check(call, get(0, null_mut(), &raw mut size))?;
    let mut bytes = vec![0_u8; size];
    check(call, get(size, bytes.as_mut_ptr().cast(), null_mut())).map(|()| Info(bytes))
}

pub struct Info(Vec<u8>);

impl Info {
    /// The value, or the first of several. It is zero if the driver gave too few bytes.
    pub fn value<T: bytemuck::Pod>(&self) -> T {
        self.0.get(..size_of::<T>()).map_or(T::zeroed(), bytemuck::pod_read_unaligned)
    }

    pub fn text(&self) -> String {
        printable(&String::from_utf8_lossy(&self.0))
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.0.split(|&byte| byte == b' ' || byte == 0).any(|item| item == word.as_bytes())
    }
}
