//! The library as a caller sees it, with the drivers in this process. The examples run them in workers.

use adit_hash::{
    Backend, Device, Digest, Drivers, Error, Flow, Hasher, Header, HeaderHash, NFactor, Target,
    Word,
};
use std::num::Wrapping;
use std::sync::{LazyLock, Mutex, MutexGuard};

/// The drivers share this process, and are used by one test at a time.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// The CPU, lavapipe and PoCL, as far as they are here.
fn software_devices() -> &'static [Device] {
    static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
        let all = Drivers::in_process().devices();
        let reached = |backend: Backend| {
            let mut software = all.iter().filter(|device| !device.is_hardware_gpu());
            let device = software.find_map(|device| device.through(backend));
            adit_testing::has(backend.name(), device.is_some());
            device
        };
        [Backend::Cpu, Backend::Vulkan, Backend::OpenCl].into_iter().filter_map(reached).collect()
    });
    &DEVICES
}

fn header(number: u32) -> Header {
    std::array::from_fn(|i| (number.wrapping_mul(0x9e37_79b9) >> (i % 25)) as u8)
}

fn with_nonce(mut header: Header, nonce: u32) -> Header {
    header[76..].copy_from_slice(&nonce.to_le_bytes());
    header
}

/// scrypt with N = 16, by RustCrypto.
fn by_rustcrypto(header: &Header) -> Digest {
    let mut digest = [0; 32];
    scrypt::scrypt(header, header, &scrypt::Params::new(4, 1, 1).unwrap(), &mut digest).unwrap();
    digest
}

/// Checks batches that are empty, leave lanes unused or need several scans, and scans at their edges.
fn check(hasher: &mut Hasher, oracle: fn(&Header) -> Digest, many: u32) {
    for count in [0, 1, 37, many] {
        let headers = Vec::from_iter((0..count).map(header));
        assert!(
            hasher.hash(&headers).unwrap() == Vec::from_iter(headers.iter().map(oracle)),
            "{count} on {hasher}"
        );
    }
    let nonces = u32::MAX - 2 * many..=u32::MAX;
    let digest_of = |nonce| oracle(&with_nonce(header(7), nonce));
    let lowest = nonces
        .clone()
        .min_by_key(|&nonce| Vec::from_iter(digest_of(nonce).into_iter().rev()))
        .unwrap();
    let mut scan = |nonces, target| {
        hasher
            .scan(&header(7), nonces, Target::from_le_bytes(target))
            .unwrap()
            .map(|found| (found.nonce, found.digest))
    };

    let exact = digest_of(lowest);
    assert_eq!(scan(nonces.clone(), exact), Some((lowest, exact)));
    // This target has the same top word, which is all that a device compares.
    let mut just_below = exact;
    just_below[..28].fill(0);
    assert_eq!(scan(nonces.clone(), just_below), None);
    assert_eq!(scan(*nonces.start()..=lowest - 1, exact), None);
    assert_eq!(scan(u32::MAX..=u32::MAX, [0xff; 32]), Some((u32::MAX, digest_of(u32::MAX))));
    assert_eq!(scan(5..=u32::MAX, [0xff; 32]), Some((5, digest_of(5))));
    assert_eq!(scan(lowest..=lowest - 1, [0xff; 32]), None);
}

/// A toy hash. With `IS_HONEST` off, it gives another result on anything but plain integers.
struct Toy<const IS_HONEST: bool>;

impl<const IS_HONEST: bool> HeaderHash for Toy<IS_HONEST> {
    fn known_answer() -> (Header, Digest) {
        (header(1), toy(&header(1)))
    }

    #[inline(always)]
    fn hash<W: Word>(flow: impl Flow<W>, header: [W; 20]) -> [W; 8] {
        let mut state = [W::lit(u32::from(IS_HONEST || size_of::<W>() == 4)); 8];
        for word in header {
            state[0] = state[0] ^ word;
            state = flow.rounds(
                24,
                state,
                #[inline(always)]
                |_, [a, b, c, d, e, f, g, h]| {
                    [b, c, d, e, f, g, h, (a + h).rotl(7) ^ (g + W::lit(0x9e37_79b9))]
                },
            );
        }
        state
    }
}

fn toy(header: &Header) -> Digest {
    let mut state = [Wrapping(1_u32); 8];
    for word in header.as_chunks().0 {
        state[0] ^= u32::from_le_bytes(*word);
        for _ in 0..24 {
            state[0] = Wrapping((state[0] + state[7]).0.rotate_left(7))
                ^ (state[6] + Wrapping(0x9e37_79b9));
            state.rotate_left(1);
        }
    }
    state.map(|word| word.0.to_le_bytes()).as_flattened().try_into().unwrap()
}

#[test]
fn scrypt_and_a_custom_hash_agree_with_their_oracles_on_each_back_end() {
    let _turn = take_turn();
    for device in software_devices() {
        let mut scrypt = Hasher::scrypt(device, NFactor::new(16).unwrap()).unwrap();
        let mut custom = Hasher::custom::<Toy<true>>(device).unwrap();
        let before = [scrypt.to_string(), custom.to_string()];
        check(&mut scrypt, by_rustcrypto, 2500);
        check(&mut custom, toy, 70_000);
        assert_eq!([scrypt.to_string(), custom.to_string()], before, "it has fallen back");
        assert_eq!([custom.backend()], *device.backends());
    }
}

#[test]
fn a_way_that_fails_the_self_test_is_not_used() {
    let _turn = take_turn();
    for device in software_devices() {
        match Hasher::custom::<Toy<false>>(device) {
            Ok(hasher) => assert!(hasher.to_string().starts_with("cpu scalar"), "{hasher}"),
            Err(error) => {
                assert_ne!(device.backends(), [Backend::Cpu]);
                assert!(error.to_string().contains("failed the self-test"), "{error}");
            }
        }
    }
}

/// Nested rounds whose table is read far past its end, but only in a kernel.
struct Overrun;

impl HeaderHash for Overrun {
    fn known_answer() -> (Header, Digest) {
        (header(1), adit_hash::digest::<Self>(&header(1)))
    }

    fn hash<W: Word>(flow: impl Flow<W>, header: [W; 20]) -> [W; 8] {
        let beyond = if std::any::type_name::<W>().contains("Traced") { 0x3000_0000 } else { 0 };
        let inner = |word| {
            flow.rounds(4, word, |round, word: W| {
                word.rotl(5) + flow.lookup(&[1, 2, 3, 4], round + Word::lit(beyond))
            })
        };
        [flow.rounds(3, header[19], |_, word| inner(word)); 8]
    }
}

#[test]
fn a_kernel_never_reads_outside_its_table() {
    let _turn = take_turn();
    for device in software_devices() {
        let digests = Hasher::custom::<Overrun>(device).unwrap().hash(&[header(2)]).unwrap();
        assert_eq!(digests, [adit_hash::digest::<Overrun>(&header(2))]);
    }
}

#[test]
fn mistakes_get_errors_that_name_them() {
    struct Mistaken;
    impl HeaderHash for Mistaken {
        fn known_answer() -> (Header, Digest) {
            ([0; 80], [1; 32])
        }

        fn hash<W: Word>(_: impl Flow<W>, header: [W; 20]) -> [W; 8] {
            [header[0]; 8]
        }
    }
    struct IgnoresNonce;
    impl HeaderHash for IgnoresNonce {
        fn known_answer() -> (Header, Digest) {
            ([0; 80], [0; 32])
        }

        fn hash<W: Word>(_: impl Flow<W>, header: [W; 20]) -> [W; 8] {
            [header[0]; 8]
        }
    }
    let _turn = take_turn();
    let cpu = &software_devices()[0];
    assert!(
        matches!(Hasher::custom::<Mistaken>(cpu), Err(Error::InvalidHash(why)) if why.contains("known answer"))
    );
    assert!(matches!(
        Hasher::scrypt(cpu, NFactor::new(1 << 21).unwrap()),
        Err(Error::InvalidHash(_))
    ));
    let starved = Hasher::scrypt(&cpu.clone().with_memory(1000), NFactor::LITECOIN);
    assert!(
        matches!(starved, Err(Error::DeviceFailed { causes, .. }) if causes.contains("it needs"))
    );

    assert!(
        matches!(Hasher::custom::<IgnoresNonce>(cpu), Err(Error::InvalidHash(why)) if why.contains("nonce"))
    );
    assert_eq!(adit_hash::digest::<Toy<true>>(&header(5)), toy(&header(5)));

    let drivers = Drivers::in_process();
    assert!(drivers.why_unavailable(Backend::Cpu).is_none());
    assert!(
        drivers
            .why_unavailable(if cfg!(windows) { Backend::Metal } else { Backend::Dx12 })
            .is_some()
    );
    assert_eq!(drivers.device_named("CPU").unwrap().backends(), [Backend::Cpu]);
    assert!(drivers.device_named("no such card").unwrap_err().to_string().contains(cpu.name()));
}
