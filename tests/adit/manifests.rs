//! Exports with their manifests, and `kernels run`.

use crate::hashes::oracle;
use crate::program::{Adit, has_backend, has_tool, succeed};
use crate::stand_in::{LIBRARY, faulty};
use adit_protocol::pow::{GENESIS, Header};
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::process::Command;

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn edit(adit: &Adit, name: &str, change: impl FnOnce(String) -> String) {
    let before = fs::read_to_string(adit.path(name)).unwrap();
    let after = change(before.clone());
    assert_ne!(before, after, "{name}");
    adit.write(name, &after);
}

#[test]
fn each_export_runs_from_its_folder() {
    for (format, backend, flags, stages) in [
        ("spirv", "vulkan", "", 24),
        ("opencl", "opencl", "", 24),
        ("wgsl", "vulkan", "--scrypt --form tuned --lookup-gap 3 --nfactor 6 -w 16", 4),
        ("wgsl", "vulkan", "--scrypt --form split --lookup-gap 3 --nfactor 6 -w 4", 4),
        ("webgpu", "vulkan", "--scrypt --form plain --nfactor 6", 4),
        ("binary", "opencl", "--scrypt --form plain", 4),
    ] {
        if has_backend(backend) {
            let adit = Adit::new();
            adit.run(&format!("kernels export --format {format} --out out {flags}")).exits(0);
            let ended = adit.run("kernels run out").exits(0).logs(backend);
            assert_eq!(ended.out.matches(" agrees\n").count(), stages, "{format}: {}", ended.out);
        }
    }
}

#[test]
fn a_host_that_shares_no_code_runs_the_opencl_export_from_its_manifest() {
    if !has_backend("opencl") || !has_tool("python3") {
        return;
    }
    let adit = Adit::new();
    adit.run("kernels export --format opencl --out out").exits(0);
    let host = || {
        let mut host = Command::new("python3");
        host.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/opencl_host.py"))
            .arg(adit.path("out"));
        host.env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd")
            .env("POCL_CACHE_DIR", Path::new(crate::program::SCRATCH).join("pocl"));
        host
    };
    let said = succeed(&mut host());
    assert_eq!(said.matches(" agrees\n").count(), 24, "{said}");
    let scrypt = hex::encode(oracle(&GENESIS.0.parse::<Header>().unwrap().advanced(3).0));
    assert!(said.contains(&format!("scrypt plain: the result of thread 3 is {scrypt}")), "{said}");
    let hash =
        adit.run("hash bitecoin --round-id 1 --salt 2 --chain-data 61646974 --steps 23 3 -G").out;
    let bitecoin = hex::encode(Vec::from_iter(hex::decode(hash.trim()).unwrap().into_iter().rev()));
    assert!(
        said.contains(&format!("bitecoin tuned: the result of thread 3 is {bitecoin}")),
        "{said}"
    );

    edit(&adit, "out/scrypt_fill-tuned.cl", |text| text.replacen(" ^ ", " | ", 1));
    assert!(
        String::from_utf8(host().output().unwrap().stderr)
            .unwrap()
            .contains("scrypt tuned: fill differs")
    );
}

#[test]
fn an_edited_kernel_runs_as_it_is() {
    for (format, backend, file) in [
        ("opencl", "opencl", "out/scrypt_mix-plain.cl"),
        ("wgsl", "vulkan", "out/scrypt_mix-plain.wgsl"),
    ] {
        if !has_backend(backend) {
            continue;
        }
        let adit = Adit::new();
        adit.run(&format!("kernels export --format {format} --scrypt --form plain --out out"))
            .exits(0);
        // This is how Notepad saves a file.
        for name in [file, "out/manifest.json"] {
            edit(&adit, name, |text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
        }
        adit.run("kernels run out").exits(0);

        edit(&adit, file, |text| text.replacen(" ^ ", " | ", 1));
        let ended =
            adit.run("kernels run out").exits(1).prints("fill agrees").prints("mix DIFFERS");
        assert!(!ended.logs("the first stage that differs is mix").out.contains("final"));

        edit(&adit, file, |text| text.replacen(" | ", " | nonsense | ", 1));
        adit.run("kernels run out")
            .exits(1)
            .logs("the stage mix of scrypt plain could not run")
            .logs("nonsense");
    }
}

#[test]
fn a_bad_manifest_gets_one_line_and_allocates_nothing() {
    // This driver would fail every allocation with another message.
    let Some(adit) = faulty("no-memory") else { return };
    adit.run("kernels export --format opencl --scrypt --form plain --out out").exits(0);
    let good = read_json(&adit.path("out/manifest.json"));
    let refuses = |cause: &str| {
        let ended = adit.run(&format!("kernels run out {LIBRARY}")).exits(1);
        let lines: Vec<_> = ended.log.lines().filter(|line| !line.contains("Running on")).collect();
        assert!(
            lines.len() == 1 && lines[0].contains(cause) && lines[0].len() < 1000,
            "{cause}: {}",
            ended.log
        );
    };
    refuses("the driver refused memory");

    adit.write("secret.cl", "__kernel void scrypt_expand() {}");
    std::os::unix::fs::symlink("../secret.cl", adit.path("out/link.cl")).unwrap();
    succeed(Command::new("mkfifo").arg(adit.path("out/pipe")));
    let (kernel, stage) = ("/forms/0/kernels/0", "/forms/0/cases/0/stages/0");
    for (place, value, cause) in [
        ("/format".into(), json!(2), "it has format 2, which needs a later adit"),
        ("/version".into(), json!("10.0.0"), "it comes from a later adit (10.0.0)"),
        (
            "/language".into(),
            json!("x".repeat(5000)),
            "it is damaged, or is another kind of file: unknown variant",
        ),
        ("/byte_order".into(), json!("big-endian"), "it is damaged"),
        ("/forms".into(), json!([]), "it lists no form"),
        ("/forms/0/cases".into(), json!([]), "there is no test case"),
        ("/forms/0/buffers/1/bytes".into(), json!(1_u64 << 60), "the buffer pad has"),
        ("/forms/0/buffers/0/bytes".into(), json!(8), "the records for state go past its 8 bytes"),
        ("/forms/0/buffers/2/name".into(), json!("pad"), "two buffers are called pad"),
        (format!("{kernel}/file"), json!("../secret.cl"), "it is outside the folder"),
        (format!("{kernel}/file"), json!(adit.path("secret.cl")), "it is outside the folder"),
        (format!("{kernel}/file"), json!("link.cl"), "it is outside the folder"),
        (format!("{kernel}/file"), json!("pipe"), "it is not a plain file"),
        (
            format!("{kernel}/file"),
            json!("gone\n.cl"),
            "\"gone .cl\", which the manifest names: No such file",
        ),
        (format!("{kernel}/name"), json!("a\0b"), "is not named with letters"),
        (format!("{kernel}/workgroup_size"), json!(1 << 20), "has workgroups of 1048576"),
        (format!("{kernel}/workgroup_memory_bytes"), json!(u32::MAX), "bytes of workgroup memory"),
        (format!("{stage}/expected"), json!([]), "nothing is expected"),
        (format!("{stage}/expected/0/records"), json!([]), "the records for state are missing"),
        (format!("{stage}/expected/0/stride"), json!(u64::MAX - 3), "go past its"),
        (format!("{stage}/launches/0/kernel"), json!("other"), "there is no kernel \"other\""),
        (
            format!("{stage}/launches/0/arguments"),
            json!([1]),
            "but is launched with 1 buffer and 1 argument",
        ),
        (
            format!("{stage}/launches/0/workgroups"),
            json!(70_000),
            "is launched with 70000 workgroups",
        ),
    ] {
        let mut bad = good.clone();
        *bad.pointer_mut(&place).unwrap() = value;
        adit.write("out/manifest.json", &bad.to_string());
        refuses(cause);
    }
    for (text, cause) in [
        (&good.to_string()[..500], "it is damaged, or is another kind of file: EOF"),
        (&" ".repeat(65 << 20), "over the limit of 64.0 MiB"),
    ] {
        adit.write("out/manifest.json", text);
        refuses(cause);
    }
    adit.run("kernels run nowhere").exits(1).logs("cannot use nowhere/manifest.json: No such file");
}

#[test]
fn kernels_that_need_another_back_end_are_refused() {
    let adit = Adit::new();
    adit.run("kernels export --format hlsl --scrypt --out out").exits(0);
    adit.run("kernels run out")
        .exits(1)
        .logs("need the back end dx12, which this system does not have");
    adit.run("kernels run out --backend vulkan").exits(2).logs("need the back end dx12");
}

#[test]
fn a_manifest_of_format_1_still_runs() {
    if has_backend("opencl") {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/manifest");
        Adit::new()
            .start_with("kernels run", |command| _ = command.arg(folder))
            .wait()
            .exits(0)
            .prints("seed agrees");
    }
}
