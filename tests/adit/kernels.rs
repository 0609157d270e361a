//! The generated kernels, in other people's checkers and compilers.

use crate::hashes::oracle;
use crate::program::{Adit, has_tool, succeed};
use crate::stand_in::{LIBRARY, faulty};
use adit_testing::has;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The files of `format`, with and without a lookup gap, from a machine that has no driver.
fn export(format: &str) -> (Adit, Vec<PathBuf>) {
    let adit = Adit::new().with("VK_ICD_FILENAMES", "none").with("OCL_ICD_VENDORS", "none");
    let of_gap = |gap| {
        let ended = adit
            .run(&format!("kernels export --format {format} --out gap/{gap} --lookup-gap {gap}"))
            .exits(0);
        let mut files = adit.files(&format!("gap/{gap}"));
        assert!(files.len() >= 8 && ended.out.lines().count() == files.len());
        files.retain(|file| !file.ends_with("manifest.json"));
        files
    };
    let files = [1, 3].into_iter().flat_map(of_gap).collect();
    (adit, files)
}

#[test]
fn the_spirv_is_valid_for_vulkan_1_0_and_needs_1_1_only_to_shuffle() {
    let (_adit, files) = export("spirv");
    if has_tool("spirv-val") {
        for file in &files {
            let shuffles = ["scrypt_fill-split.spv", "scrypt_mix-split.spv"];
            let is_shuffled = shuffles.iter().any(|name| file.ends_with(name));
            let version = if is_shuffled { "vulkan1.1" } else { "vulkan1.0" };
            succeed(Command::new("spirv-val").args(["--target-env", version]).arg(file));
        }
    }
}

#[test]
fn the_wgsl_is_one_compute_shader_a_file() {
    let (_adit, files) = export("wgsl");
    files.iter().for_each(|file| {
        assert_eq!(fs::read_to_string(file).unwrap().matches("@compute").count(), 1)
    });
}

#[test]
fn the_hlsl_compiles_with_glslang() {
    let (adit, mut files) = export("hlsl");
    // glslang takes a global whose value comes from a function for a recursion. The unrolled PBKDF2 has one.
    files.retain(|file| !fs::read_to_string(file).unwrap().contains("static uint table"));
    assert_eq!(files.len(), 2 * 26);
    for file in files.iter().filter(|_| has_tool("glslangValidator")) {
        let name = file.file_name().unwrap().to_str().unwrap().split('-').next().unwrap();
        let mut glslang = Command::new("glslangValidator");
        succeed(
            glslang
                .args(["-D", "-V", "-S", "comp", "-e", name, "-o"])
                .arg(adit.path("out"))
                .arg(file),
        );
    }
}

/// No compiler for Metal runs on other systems.
#[test]
fn the_msl_has_one_kernel_a_file_and_declares_its_own_workgroup_memory() {
    let (_adit, files) = export("msl");
    for file in &files {
        let text = fs::read_to_string(file).unwrap();
        assert_eq!(text.matches("kernel void ").count(), 1);
        assert!(!text.contains(", threadgroup "));
        assert_eq!(
            text.contains("    threadgroup type_"),
            text.contains("threadgroup_barrier"),
            "{file:?}"
        );
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    let adit = Adit::new();
    fs::write(adit.path("taken"), "").unwrap();
    adit.run("kernels export --format wgsl --out taken").exits(1).logs("cannot write taken/");
}

#[test]
fn the_opencl_c_is_version_1_1_and_compiles_for_tahiti_without_spills() {
    const LIBCLC: &str = "/usr/lib/clc/tahiti-amdgcn-mesa-mesa3d.bc";
    let (adit, files) = export("opencl");
    // AMD's driver has this builtin, and libclc does not.
    let amd_builtins = adit.path("amd.h");
    fs::write(&amd_builtins, "#define amd_bitalign __builtin_amdgcn_alignbit").unwrap();
    if !has_tool("clang-15") || !has("libclc", Path::new(LIBCLC).exists()) {
        return;
    }
    for file in files {
        let mut clang = Command::new("clang-15");
        clang.args(["-cl-std=CL1.1", "-O3", "-S", "-o", "-", "-nogpulib"]).arg(&file);
        if file.to_str().unwrap().ends_with(".nvidia.cl") {
            assert!(
                succeed(clang.args(["-target", "nvptx64-nvidia-nvcl"])).contains("shf.l.wrap.b32")
            );
            continue;
        }
        clang.args([
            "-target",
            "amdgcn-mesa-mesa3d",
            "-mcpu=tahiti",
            "-Xclang",
            "-mlink-builtin-bitcode",
            "-Xclang",
            LIBCLC,
        ]);
        let assembly = succeed(clang.args(["-include", amd_builtins.to_str().unwrap()]));
        assert!(
            assembly.contains("s_endpgm") && assembly.contains("ScratchSize: 0"),
            "{}",
            file.display()
        );
    }
}

#[test]
#[ignore = "slow, so only .ci/run runs it"]
fn oclgrind_finds_no_race_and_no_invalid_access() {
    const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt.so";
    // Runs a command, and gives Oclgrind's complaints.
    let complaints = |faults, flags: &str| {
        let adit = faulty(faults).filter(|_| has("Oclgrind", Path::new(OCLGRIND).exists()))?;
        let adit = adit
            .with("STAND_IN_REAL", OCLGRIND)
            .with("OCLGRIND_DATA_RACES", "1")
            .with("OCLGRIND_LOG", "complaints");
        // Oclgrind's optimiser makes operations that its interpreter does not know: a rotation of the plain
        // form's two shifts, and a saturating subtraction of the count of steps under a gap.
        let is_optimised = !flags.contains("plain") && !flags.contains("gap");
        let adit = adit.with("OCLGRIND_BUILD_OPTIONS", if is_optimised { "" } else { "-O0" });
        let ended =
            adit.run(&format!("{flags} {LIBRARY} --backend opencl -I 1 --driver-timeout 1000"));
        Some((ended, fs::read_to_string(adit.path("complaints")).unwrap()))
    };
    let hash = format!("hash scrypt {}", "5a".repeat(80));
    for flags in ["--form tuned -w 16", "--form tuned -w 8 --lookup-gap 3", "--form plain -w 2"] {
        let Some((ended, complaints)) = complaints("", &format!("{hash} {flags}")) else { return };
        ended.exits(0).prints(&hex::encode(oracle(&[0x5a; 80])));
        assert_eq!(complaints, "", "{flags}");
    }
    // Oclgrind is slow on barriers, so these take a small N.
    let hash_of = |adit: Adit| adit.run(&format!("{hash} --nfactor 4 -G")).exits(0).out;
    for flags in ["--form split -w 2", "--form split -w 4 --lookup-gap 3"] {
        let (ended, complaints) = complaints("", &format!("{hash} --nfactor 4 {flags}")).unwrap();
        assert_eq!((ended.exits(0).out, &*complaints), (hash_of(Adit::new()), ""), "{flags}");
    }
    // The self-test runs every kernel, and a round of one index needs no more.
    let (ended, said) = complaints("", "demo --bitecoin --max-indices 1 --rounds 1 --round-seconds 0.1 --form tuned -w 16 --memory 3M").unwrap();
    assert_eq!((ended.logs("passed the self-test").code, &*said), (Some(0), ""));
    assert!(
        complaints("no-barriers", &format!("{hash} --form plain -w 2"))
            .unwrap()
            .1
            .contains("data race")
    );
}
