//! What a device is asked to hash, and what it answers.

use adit_protocol::pow::{Digest, Header};
use adit_shared::Word;
use bytemuck::{Pod, cast_slice_mut};
use std::fmt;
use std::ops::Range;

/// The headers of a scan. Each is known by its offset from the first.
#[derive(Clone, Debug)]
pub enum Headers {
    /// `first`, and the headers with the nonces that follow its own.
    Consecutive {
        first: Header,
        count: u32,
    },
    Listed(Vec<Header>),
}

impl Headers {
    pub fn count(&self) -> u32 {
        match self {
            Self::Consecutive { count, .. } => *count,
            Self::Listed(headers) => headers.len() as u32,
        }
    }

    pub fn get(&self, offset: u32) -> Header {
        match self {
            Self::Consecutive { first, .. } => first.advanced(offset),
            Self::Listed(headers) => headers[offset as usize],
        }
    }

    /// Puts a header into each lane of `words`, from the one at `offset` on. The lanes beyond the last
    /// header get one that nobody has asked for.
    #[inline(always)]
    pub fn load<W: Word + Pod>(&self, offset: u32, words: &mut [W; 20]) {
        let lanes = size_of::<W>() / 4;
        match self {
            Self::Consecutive { first, .. } => {
                for (word, value) in words.iter_mut().zip(first.words()) {
                    *word = W::lit(value);
                }
                for (lane, nonce) in (0..).zip(cast_slice_mut::<W, u32>(&mut words[19..])) {
                    *nonce = nonce.wrapping_add(offset).wrapping_add(lane);
                }
            }
            Self::Listed(headers) => {
                for (lane, header) in headers[offset as usize..].iter().take(lanes).enumerate() {
                    for (i, value) in header.words().into_iter().enumerate() {
                        cast_slice_mut::<W, u32>(words)[i * lanes + lane] = value;
                    }
                }
            }
        }
    }

    fn part(&self, part: Range<u32>) -> Self {
        match self {
            Self::Consecutive { first, .. } => Self::Consecutive {
                first: first.advanced(part.start),
                count: part.end - part.start,
            },
            Self::Listed(headers) => {
                Self::Listed(headers[part.start as usize..part.end as usize].to_vec())
            }
        }
    }
}

/// A request to hash some headers.
#[derive(Clone, Debug)]
pub struct Scan {
    pub headers: Headers,
    /// A hash is a candidate if its top word is at most this.
    pub threshold: u32,
    /// The offsets whose outputs the device has to send back. Those hashes are *shown*.
    pub show: Range<u32>,
    /// Stops each hash after the stage with this number, to find where a driver goes wrong. The hash
    /// numbers its own stages. Such a scan has no candidates.
    pub stop_after: Option<usize>,
}

impl Scan {
    /// A scan of `count` nonces that shows every digest.
    pub fn showing_all(first: Header, count: u32, threshold: u32) -> Self {
        Self {
            headers: Headers::Consecutive { first, count },
            threshold,
            show: 0..count,
            stop_after: None,
        }
    }

    pub fn count(&self) -> u32 {
        self.headers.count()
    }

    /// Whether a hash with this top word is a candidate.
    pub fn accepts(&self, top: u32) -> bool {
        self.stop_after.is_none() && top <= self.threshold
    }

    /// The offsets in `part` of this scan, as a scan of their own.
    pub fn part(&self, part: Range<u32>) -> Self {
        let inside = |offset: u32| offset.clamp(part.start, part.end) - part.start;
        Self {
            show: inside(self.show.start)..inside(self.show.end),
            headers: self.headers.part(part),
            ..*self
        }
    }

    /// Cuts the offsets of this scan into runs of `length`. The last run may be shorter.
    pub fn runs(&self, length: u32) -> impl Iterator<Item = Range<u32>> + use<> {
        let count = self.count();
        (0..count).step_by(length as usize).map(move |start| start..count.min(start + length))
    }
}

/// The words of a digest, or of a hash's state where the scan stopped early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output(pub Vec<u32>);

impl Output {
    /// Its first eight words, as a digest.
    pub fn digest(&self) -> Digest {
        Digest::from_words(std::array::from_fn(|i| self.0[i]))
    }
}

/// The bytes of its little-endian words, as hex.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|word| f.write_str(&hex::encode(word.to_le_bytes())))
    }
}

/// The result of a [`Scan`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// The offset of every candidate, in rising order.
    pub candidates: Vec<u32>,
    /// The output of each offset that was to be shown.
    pub outputs: Vec<Output>,
}

impl Findings {
    /// Adds the findings of the [part](Scan::part) of a scan that starts at offset `start`.
    pub fn append(&mut self, start: u32, part: Self) {
        self.candidates.extend(part.candidates.iter().map(|offset| start + offset));
        self.outputs.extend(part.outputs);
    }
}
