//! A device that is open for a hash.

use crate::custom::{Custom, Plain};
use crate::device::Device;
use crate::error::Error;
use crate::header_hash::HeaderHash;
use crate::session::{Session, Work};
use crate::target::{Digest, Found, Header, Target};
use adit_common::fault::Fault;
use adit_engine::scan::{Headers, Pipeline, Reference, Scan, Scanner, check};
use adit_gpu::Backend;
use adit_protocol::pow;
use adit_scrypt::Scrypt;
use adit_shared::scrypt::NFactor;
use std::fmt;
use std::ops::RangeInclusive;

/// The most headers that go to a device at once, which bounds the size of a worker's messages.
const MAX_LISTED: u32 = crate::custom::MAX_SHOWN;

/// A device that is open for one hash, and has passed its self-test.
///
/// There are several ways to run a device: fast kernels and simple ones, each through every back end that
/// reaches it. If one fails or gives a wrong result, the call goes on with the next, and returns an error
/// only when none is left. After that, only a new hasher tries them again.
///
/// Dropping the hasher frees the device's memory. Its threads end a moment later.
pub struct Hasher(Box<dyn Work>);

impl Hasher {
    /// Opens `device` for scrypt with r = 1 and p = 1, where the header is both password and salt. N may
    /// be up to 2^20.
    pub fn scrypt(device: &Device, nfactor: NFactor) -> Result<Self, Error> {
        if nfactor > NFactor::MAX_MINED {
            return Err(Error::InvalidHash(format!(
                "scrypt's N is {}, and the limit is 2^20",
                nfactor.n()
            )));
        }
        let scrypt = Scrypt { nfactor };
        Ok(Self(Box::new(Session::open(&scrypt, scrypt.scalar(), device)?)))
    }

    /// Opens `device` for a hash of your own.
    ///
    /// # Panics
    ///
    /// On any device, if the hash rotates by 0 bits or by more than 31, or panics itself.
    pub fn custom<H: HeaderHash>(device: &Device) -> Result<Self, Error> {
        Custom::<H>::check()?;
        Ok(Self(Box::new(Session::open(&Custom::<H>::new(), Plain::<H>::new(), device)?)))
    }

    /// The back end that is in use, or that was tried last if none is left.
    pub fn backend(&self) -> Backend {
        self.0.backend()
    }

    /// Returns the digest of each header.
    ///
    /// The headers go to the device in batches of up to 65,536. The CPU hashes the last header of each
    /// batch again, and one more at random. So it soon catches a device that has gone wrong, but it does
    /// not vouch for every digest.
    pub fn hash(&mut self, headers: &[Header]) -> Result<Vec<Digest>, Error> {
        let mut digests = Vec::new();
        self.0.run(&mut |reference, scanner| {
            // What a failing device gave before it was caught is not to be trusted.
            digests.clear();
            for batch in headers.chunks(scanner.batch().min(MAX_LISTED) as usize) {
                let (count, headers) =
                    (batch.len() as u32, batch.iter().copied().map(pow::Header).collect());
                let scan = Scan {
                    headers: Headers::Listed(headers),
                    threshold: 0,
                    show: 0..count,
                    stop_after: None,
                };
                let found = scanner.run(&scan)?;
                for offset in [count - 1, fastrand::u32(..count)] {
                    check::one(reference, &scan, &found, offset)?;
                }
                digests.extend(found.outputs.iter().map(|output| output.digest().to_bytes()));
            }
            Ok(())
        })?;
        Ok(digests)
    }

    /// Puts each of `nonces` into `header` in turn, and returns the first whose hash meets `target`.
    ///
    /// The CPU hashes that nonce again, so it does meet the target. That the device has missed none before it
    /// is checked only by samples. A call cannot be cancelled, and after a fault it starts again from its
    /// first nonce, so scan a long range a part at a time.
    pub fn scan(
        &mut self,
        header: &Header,
        nonces: RangeInclusive<u32>,
        target: Target,
    ) -> Result<Option<Found>, Error> {
        let mut found = None;
        self.0.run(&mut |reference, scanner| {
            found = first_match(reference, scanner, pow::Header(*header), &nonces, target.0)?;
            Ok(())
        })?;
        Ok(found)
    }
}

fn first_match(
    reference: &dyn Reference,
    scanner: &mut dyn Scanner,
    header: pow::Header,
    nonces: &RangeInclusive<u32>,
    target: pow::Target,
) -> Result<Option<Found>, Fault> {
    let mut left = if nonces.is_empty() {
        0..0
    } else {
        u64::from(*nonces.start())..u64::from(*nonces.end()) + 1
    };
    let (mut pipeline, mut found) = (Pipeline::new(reference, scanner), None);
    loop {
        while let Some(batch) = pipeline.room().filter(|_| found.is_none() && !left.is_empty()) {
            let (first, count) =
                (header.with_nonce(left.start as u32), (left.end - left.start).min(batch.into()));
            pipeline.start(first, first, count as u32, target.top())?;
            left.start += count;
        }
        // The scans that were queued behind a match are waited for too, so that the device is left idle.
        let Some(finished) = pipeline.finish()? else { return Ok(found) };
        for offset in finished.candidates {
            if found.is_some() {
                break;
            }
            let header = finished.tag.advanced(offset);
            let digest = check::candidate(reference, header, target.top())?;
            found = digest
                .meets(target)
                .then(|| Found { nonce: header.nonce(), digest: digest.to_bytes() });
        }
    }
}

/// How the device runs, such as `vulkan tuned, 8192 hashes at once in 1.00 GiB, …`. It is for people, and
/// its wording may change.
impl fmt::Display for Hasher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.setup())
    }
}

impl fmt::Debug for Hasher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hasher").field(&self.0.setup()).finish()
    }
}
