//! Bitcoin's hash, written once, and run on every device and back end that this machine has.
//!
//! On each of them it finds the nonce of Bitcoin's genesis block from a nearby start, and checks its
//! digests against the `sha2` crate. `docs/library.md` walks through it.

use adit_hash::{Digest, Drivers, Flow, Hasher, Header, HeaderHash, Target, Word};
use hex::FromHex;
use sha2::{Digest as _, Sha256};
use std::error::Error;
use std::time::Instant;

const GENESIS: &str = "\
    0100000000000000000000000000000000000000000000000000000000000000000000003ba3edfd7a7b12b2\
    7ac72c3e67768f617fc81bc3888a51323a9fb8aa4b1e5e4a29ab5f49ffff001d1dac2b7c";
const GENESIS_NONCE: u32 = 2_083_236_893;
const GENESIS_BITS: u32 = 0x1d00_ffff;

/// SHA-256's first state and its round constants (FIPS 180-4, sections 5.3.3 and 4.2.2).
const START: [u32; 8] = roots_of_primes(2);
static ROUND_CONSTANTS: [u32; 64] = roots_of_primes(3);

/// The first 32 bits after the point of the square or cube roots of the first `N` primes.
const fn roots_of_primes<const N: usize>(degree: u32) -> [u32; N] {
    let (mut fractions, mut count, mut number) = ([0; N], 0, 2_u128);
    while count < N {
        let mut divisor = 2;
        while number % divisor != 0 {
            divisor += 1;
        }
        if divisor == number {
            let (mut root, mut bit) = (0_u128, 1 << 36);
            while bit > 0 {
                if (root + bit).pow(degree) <= number << (32 * degree) {
                    root += bit;
                }
                bit /= 2;
            }
            fractions[count] = root as u32;
            count += 1;
        }
        number += 1;
    }
    fractions
}

/// SHA-256's compression function. `W` is one word, a SIMD register of them, or a word of a GPU kernel.
#[inline(always)]
fn compress<W: Word>(flow: impl Flow<W>, state: [W; 8], block: [W; 16]) -> [W; 8] {
    // All that changes from round to round is carried in the loop's state: the eight working words, and
    // the next 16 words of the message schedule.
    let (mut next, _) = flow.rounds(
        64,
        (state, block),
        #[inline(always)]
        |round, ([a, b, c, d, e, f, g, h], w)| {
            let sum_e = e.rotl(26) ^ e.rotl(21) ^ e.rotl(7);
            let sum_a = a.rotl(30) ^ a.rotl(19) ^ a.rotl(10);
            let first = h + sum_e + e.choose(f, g) + flow.lookup(&ROUND_CONSTANTS, round) + w[0];
            let second = sum_a + (a ^ b).choose(c, b);

            let [w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10, w11, w12, w13, w14, w15] = w;
            let w16 = w0
                + (w1.rotl(25) ^ w1.rotl(14) ^ (w1 >> 3))
                + w9
                + (w14.rotl(15) ^ w14.rotl(13) ^ (w14 >> 10));
            let schedule = [w1, w2, w3, w4, w5, w6, w7, w8, w9, w10, w11, w12, w13, w14, w15, w16];
            ([first + second, a, b, c, d + first, e, f, g], schedule)
        },
    );
    for i in 0..8 {
        next[i] = next[i] + state[i];
    }
    next
}

/// The last block of a message of `bits`: its last `words`, a one bit, zeros, and its length.
#[inline(always)]
fn padded<W: Word>(words: &[W], bits: u32) -> [W; 16] {
    let mut block = [W::lit(0); 16];
    block[..words.len()].copy_from_slice(words);
    (block[words.len()], block[15]) = (W::lit(1 << 31), W::lit(bits));
    block
}

/// SHA-256 of SHA-256.
struct Sha256d;

impl HeaderHash for Sha256d {
    fn known_answer() -> (Header, Digest) {
        let header = Header::from_hex(GENESIS).expect("it is 160 hex digits");
        (header, by_sha2(&header))
    }

    #[inline(always)]
    fn hash<W: Word>(flow: impl Flow<W>, mut header: [W; 20]) -> [W; 8] {
        // The library's words are little-endian, and SHA-256's are big-endian.
        for word in &mut header {
            *word = word.swap_bytes();
        }
        let (mut start, mut first_block) = ([W::lit(0); 8], [W::lit(0); 16]);
        for (word, value) in start.iter_mut().zip(START) {
            *word = W::lit(value);
        }
        first_block.copy_from_slice(&header[..16]);

        let once = compress(flow, compress(flow, start, first_block), padded(&header[16..], 640));
        let mut twice = compress(flow, start, padded(&once, 256));
        for word in &mut twice {
            *word = word.swap_bytes();
        }
        twice
    }
}

fn by_sha2(header: &Header) -> Digest {
    Sha256::digest(Sha256::digest(header)).into()
}

fn main() -> Result<(), Box<dyn Error>> {
    let drivers = Drivers::in_workers();
    let (genesis, genesis_digest) = Sha256d::known_answer();
    let others: Vec<Header> =
        (0..=255).map(|byte| std::array::from_fn(|i| byte ^ i as u8)).collect();
    let mut successes = 0;

    for device in drivers.devices() {
        for backend in device.backends() {
            let only_this_way =
                device.through(backend).expect("it is one of the device's back ends");
            // A machine may have a driver that is broken. That is reported, and the others still run.
            let mut hasher = match Hasher::custom::<Sha256d>(&only_this_way) {
                Ok(hasher) => hasher,
                Err(error) => {
                    println!("{backend}: skipped, because {error}");
                    continue;
                }
            };
            assert_eq!(hasher.hash(&others)?, Vec::from_iter(others.iter().map(by_sha2)));

            let (start, clock) = (GENESIS_NONCE - 1_000_000, Instant::now());
            let found = hasher.scan(&genesis, start..=u32::MAX, Target::from_bits(GENESIS_BITS))?;
            let (found, time) = (found.ok_or("no nonce meets the target")?, clock.elapsed());
            assert_eq!((found.nonce, found.digest), (GENESIS_NONCE, genesis_digest));

            println!(
                "{backend}: found nonce {} in {time:.0?} on {} ({hasher})",
                found.nonce,
                device.name()
            );
            successes += 1;
        }
    }
    if successes == 0 { Err("the hash ran on no device".into()) } else { Ok(()) }
}
