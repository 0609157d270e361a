//! Builds the stand-in libraries of `tests/stand_in`.

use crate::program::{Adit, has_backend, has_tool, succeed};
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
