//! Every back end against the `scrypt` crate and the known answers, and `compare`.

use crate::program::{Adit, has_backend};
use adit_testing::vectors;

pub fn oracle(header: &[u8]) -> [u8; 32] {
    let mut hash = [0; 32];
    scrypt::scrypt(header, header, &scrypt::Params::new(10, 1, 1).unwrap(), &mut hash).unwrap();
    hash
}

/// Checks that `flags` hash seeded random headers, and the known answers, as they should.
pub fn check_hashes(adit: &Adit, flags: &str) -> String {
    let mut rng = fastrand::Rng::with_seed(7914);
    let headers = (0..8).map(|_| std::array::from_fn(|_| rng.u8(..))).chain([[0; 80], [0xff; 80]]);
    let mut cases: Vec<_> =
        headers.map(|header| (hex::encode(header), hex::encode(oracle(&header)))).collect();
    for file in ["scrypt.json", "stratum.json"].into_iter().filter_map(vectors) {
        let entries = file["vectors"].as_array().unwrap().iter();
        cases.extend(entries.map(|entry| {
            ["header", "scrypt"].map(|name| entry[name].as_str().unwrap().to_owned()).into()
        }));
    }
    let (headers, hashes): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let ended = adit.run(&format!("hash scrypt {} {flags}", headers.join(" "))).exits(0);
    assert_eq!(ended.out.lines().collect::<Vec<_>>(), hashes, "{flags}");
    ended.log
}

#[test]
fn each_instruction_set_of_this_cpu_matches() {
    let adit = Adit::new();
    check_hashes(&adit, "");
    let listing = adit.run("devices --backend cpu --json").json();
    let sets = listing["devices"][0]["backends"][0]["instruction_sets"].as_array().unwrap();
    assert!(sets.len() > 1);
    for set in sets {
        assert_eq!(
            check_hashes(&adit, &format!("--backend cpu --form {}", set.as_str().unwrap())),
            ""
        );
    }
}

#[test]
fn each_kernel_form_of_each_api_matches() {
    for backend in ["vulkan", "opencl"].into_iter().filter(|backend| has_backend(backend)) {
        for form in ["tuned", "plain"] {
            assert_eq!(
                check_hashes(&Adit::new(), &format!("--backend {backend} --form {form}")),
                ""
            );
        }
    }
}

#[test]
fn compare_passes_every_form_on_every_device() {
    if !has_backend("vulkan") || !has_backend("opencl") {
        return;
    }
    let report = Adit::new().run("compare --json").exits(0).json();
    let results = report["results"].as_array().unwrap();
    for result in results {
        assert_eq!(result["result"], "agrees");
        let rate =
            if result["algorithm"] == "scrypt" { "hashes_per_second" } else { "steps_per_second" };
        assert_eq!(result["merge_entries_per_second"].is_f64(), result["algorithm"] == "bitecoin");
        assert!(result["hashes"].as_u64() > Some(300) && result[rate].as_f64() > Some(0.0));
    }
    let gpus = results.iter().filter(|result| result["backend"] != "cpu");
    let forms: Vec<_> = gpus
        .map(|result| {
            format!("{} {} {}", result["backend"], result["form"], result["lookup_gap"])
                .replace('"', "")
        })
        .collect();
    assert_eq!(
        forms,
        [
            "vulkan tuned 1",
            "vulkan tuned 2",
            "vulkan split 1",
            "vulkan split 2",
            "vulkan plain 1",
            "opencl tuned 1",
            "opencl tuned 2",
            "opencl plain 1",
            "opencl split 1",
            "opencl split 2",
            "vulkan tuned null",
            "vulkan plain null",
            "opencl tuned null",
            "opencl plain null"
        ]
    );
    assert_eq!(results.last().unwrap()["form"], "scalar");
}

/// A gap of 64 in the plain form also goes past lavapipe's limit on loop steps, unless it is sliced.
#[test]
fn odd_tuning_flags_are_fitted_and_give_right_hashes() {
    if !has_backend("vulkan") {
        return;
    }
    for (flags, notice) in [
        (
            "--form tuned -w 1 --lookup-gap 3 --thread-concurrency 21",
            "--worksize 1 is below the least for the tuned kernels, so it is 8",
        ),
        (
            "--form plain -w 3 --lookup-gap 4000000000 -I 1",
            "--lookup-gap 4000000000 is above the limit, so it is 64",
        ),
        ("--form plain -w 256 -I 31 --thread-concurrency 1100", "split into launches of 1100"),
    ] {
        Adit::new()
            .run(&format!("compare --scrypt --backend vulkan {flags}"))
            .exits(0)
            .logs(notice)
            .prints("hashes agree");
    }
}

#[test]
fn another_cost_matches_on_every_back_end_and_one_that_cannot_fit_is_refused() {
    let (header, mut hash) = ([0x5a; 80], [0; 32]);
    scrypt::scrypt(&header, &header, &scrypt::Params::new(12, 1, 1).unwrap(), &mut hash).unwrap();
    for backend in ["cpu", "vulkan", "opencl"].into_iter().filter(|backend| has_backend(backend)) {
        let (adit, flags) = (Adit::new(), format!("{} --backend {backend}", hex::encode(header)));
        adit.run(&format!("hash scrypt {flags} -a scrypt:4096"))
            .exits(0)
            .prints(&hex::encode(hash));
        adit.run(&format!("bench --backend {backend} --nfactor 20 --memory 1M"))
            .exits(1)
            .logs("at N = 1048576 it needs");
    }
}
