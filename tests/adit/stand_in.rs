//! Builds the stand-in libraries of `tests/stand_in`.

use crate::program::{Adit, has_backend, has_tool, lavapipe, succeed};
use adit_testing::has;
use serde_json::json;
use std::path::Path;
use std::process::Command;

/// Compiles `source`, with `flags`, to `place` in the home of `adit`.
pub fn build(adit: &Adit, source: &str, flags: &[&str], place: &str) {
    let (source, library) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stand_in").join(source),
        adit.path(place),
    );
    std::fs::create_dir_all(library.parent().unwrap()).unwrap();
    succeed(
        Command::new("cc")
            .args(["-shared", "-fPIC"])
            .arg(source)
            .args(flags)
            .arg("-o")
            .arg(library),
    );
}

/// A machine whose stand-in OpenCL library will have `faults`, if one can be built here.
pub fn machine(faults: &str) -> Option<Adit> {
    (has_backend("opencl") && has_tool("cc")).then(|| Adit::new().with("STAND_IN", faults))
}

/// The same, with the library built as [`LIBRARY`] needs it.
pub fn faulty(faults: &str) -> Option<Adit> {
    machine(faults).inspect(|adit| build(adit, "opencl.c", &[], "stand-in.so"))
}

pub const LIBRARY: &str = "--opencl-library ./stand-in.so";

/// A machine whose Vulkan driver is a stand-in with `faults`, if one can be built here. With
/// `keeps_lavapipe`, the real driver is installed after it.
pub fn vulkan(faults: &str, keeps_lavapipe: bool) -> Option<Adit> {
    let has_headers =
        || has("Vulkan's headers", Path::new("/usr/include/vulkan/vulkan.h").exists());
    let adit = (has_backend("vulkan") && has_tool("cc") && has_headers()).then(Adit::new)?;
    build(&adit, "vulkan.c", &[], "vulkan.so");
    let driver = json!({ "library_path": adit.path("vulkan.so"), "api_version": "1.3.0" });
    adit.write(
        "vulkan.json",
        &json!({ "file_format_version": "1.0.0", "ICD": driver }).to_string(),
    );
    let drivers = [Some(adit.path("vulkan.json")), keeps_lavapipe.then(lavapipe)];
    let drivers = std::env::join_paths(drivers.into_iter().flatten()).unwrap();
    Some(adit.with("VK_ICD_FILENAMES", drivers).with("STAND_IN", faults))
}
