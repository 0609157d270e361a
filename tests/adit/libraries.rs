//! Finding the OpenCL library, and saying why one is of no use.

use crate::program::{Adit, succeed};
use crate::stand_in::{LIBRARY, build, faulty, machine};
use serde_json::Value;
use std::fs;
use std::process::Command;

/// A phone, whose root is its home. Its library, wherever that is put, offers a GPU.
fn phone() -> Option<Adit> {
    let adit = machine("gpu,embedded")?;
    let root = adit.path("");
    Some(adit.with("ADIT_SYSTEM_ROOT", root).with("STAND_IN_NAME", "Phone \"GPU\"\x1b"))
}

/// The library through which the GPU was found.
fn library_of_the_gpu(adit: &Adit) -> Value {
    let mut gpu = adit.run("devices --json").exits(0).json()["devices"][0].take();
    assert_eq!((&gpu["name"], &gpu["kind"]), (&"Phone \"GPU\"".into(), &"integrated".into()));
    gpu["backends"][0]["library"].take()
}

#[test]
fn the_library_is_found_in_each_vendors_place() {
    for (place, flags) in [
        ("vendor/lib64/egl/libGLES_mali.so", &[][..]),
        ("vendor/lib64/egl/mt6895/libGLES_mali.so", &[]),
        ("system/vendor/lib64/libPVROCL.so", &[]),
        ("system/lib64/libllvm-a3xx.so", &[]),
        ("vendor/lib64/libOpenCL_adreno.so", &[]),
        ("vendor/lib64/libOpenCL-pixel.so", &["-DPIXEL"]),
    ] {
        let Some(adit) = phone() else { return };
        build(&adit, "opencl.c", flags, place);
        assert_eq!(library_of_the_gpu(&adit), adit.path(place).to_str().unwrap());
    }
}

#[test]
fn a_library_that_only_the_sphal_namespace_sees_is_found() {
    let Some(adit) = phone() else { return };
    build(&adit, "opencl.c", &[], "hidden/libGLES_mali.so");
    build(&adit, "sphal.c", &[], "lib/libvndksupport.so");
    let adit = adit.with("LD_LIBRARY_PATH", "lib").with("STAND_IN_SPHAL", "hidden");
    assert_eq!(library_of_the_gpu(&adit), "libGLES_mali.so");
}

#[test]
fn the_search_goes_past_broken_libraries_and_the_phone_mines_with_no_flags() {
    let Some(adit) = phone() else { return };
    build(&adit, "opencl.c", &["-DINCOMPLETE"], "vendor/lib64/libmali.so");
    build(&adit, "opencl.c", &["-DPIXEL"], "odm/lib64/libOpenCL.so");
    fs::write(adit.path("vendor/lib64/libOpenCL.so"), "not a library").unwrap();
    adit.run("devices --debug").exits(0).prints("/vendor/lib64/egl/libGLES_mali.so: not found");
    let brief = adit.run("devices").exits(0);
    let is_absence = |line: &&str| line.starts_with("  opencl") && line.contains("not found");
    assert_eq!(brief.out.lines().filter(is_absence).count(), 1, "{}", brief.out);
    brief
        .prints("names and paths, which --debug lists")
        .prints("/vendor/lib64/libmali.so: missing symbol")
        .prints("/vendor/lib64/libOpenCL.so: it does not load")
        .prints("/odm/lib64/libOpenCL.so: 1 device");
    adit.run("demo --difficulty 0.002 --shares 3")
        .exits(0)
        .logs("GPU 0: passed the self-test; opencl plain");
}

#[test]
fn each_kind_of_broken_library_has_its_own_diagnosis() {
    let diagnoses = |adit: &Adit, diagnosis| {
        adit.run(&format!("devices {LIBRARY} --driver-timeout 5"))
            .exits(0)
            .prints(diagnosis)
            .prints("(CPU)");
        adit.run(&format!("demo {LIBRARY} --driver-timeout 5 --backend opencl"))
            .exits(1)
            .logs(diagnosis);
    };
    for (faults, diagnosis) in [
        ("trap", "the driver trapped with signal: 5 (SIGTRAP)"),
        ("trap", "while calling clGetPlatformIDs"),
        ("hang-listing", "the driver hung for 5.0 s while calling clGetPlatformIDs"),
        ("no-platform", "clGetPlatformIDs gave CL_PLATFORM_NOT_FOUND_KHR (-1001)"),
    ] {
        let Some(adit) = faulty(faults) else { return };
        diagnoses(&adit, diagnosis);
    }

    let adit = faulty("").unwrap();
    let mut library = fs::read(adit.path("stand-in.so")).unwrap();
    // The ELF class: 1 is 32-bit.
    library[4] = 1;
    fs::write(adit.path("stand-in.so"), library).unwrap();
    diagnoses(&adit, "wrong bitness: this adit needs a 64-bit library");
    build(&adit, "opencl.c", &["-DINCOMPLETE"], "stand-in.so");
    diagnoses(&adit, "missing symbol: it has no clEnqueueCopyBuffer");
    build(&adit, "opencl.c", &["-Dpause=private_vendor_function"], "stand-in.so");
    diagnoses(&adit, "missing symbol: it needs one that its own dependencies lack");
    fs::remove_file(adit.path("stand-in.so")).unwrap();
    diagnoses(&adit, "./stand-in.so: not found");
}

/// On macOS that is true of every system library. Here, a library that is already loaded answers to
/// the path that it has for a name.
#[test]
fn a_library_that_loads_although_it_has_no_file_is_found() {
    const PATH: &str = "/System/Library/Frameworks/OpenCL.framework/OpenCL";
    let Some(adit) = machine("") else { return };
    build(&adit, "opencl.c", &[&format!("-Wl,-soname,{PATH}")], "cache.so");
    let adit = adit.with("LD_PRELOAD", "./cache.so");
    adit.run(&format!("devices --backend opencl --opencl-library {PATH}"))
        .exits(0)
        .prints(&format!("{PATH}: 1 device"));
}

#[test]
fn the_executable_links_no_gpu_library() {
    let linked = succeed(Command::new("ldd").arg(env!("CARGO_BIN_EXE_adit")));
    assert!(
        linked.contains("libc.so") && !linked.contains("OpenCL") && !linked.contains("vulkan"),
        "{linked}"
    );
}
