//! HMAC-SHA-256 (RFC 2104), and PBKDF2 (RFC 8018) with the single iteration that scrypt uses.
//! Words are big-endian here.

use crate::sha256::Sha256;
use crate::word::zip;
use crate::{Flow, State, Word};

/// HMAC-SHA-256 with its key absorbed: the midstates of the inner and the outer hash.
///
/// scrypt runs PBKDF2 twice with one password, so this is kept from the first run to the second.
#[derive(Clone, Copy, Debug)]
pub struct Hmac<W>(pub [[W; 8]; 2]);

impl<W: Word> State for Hmac<W> {
    type Word = W;

    fn visit(&mut self, f: &mut impl FnMut(&mut W)) {
        self.0.visit(f);
    }
}

impl<W: Word> Hmac<W> {
    #[inline(always)]
    pub(crate) fn new(flow: impl Flow<W>, key: &[W]) -> Self {
        let mut block = [W::lit(0); 16];
        if key.len() > block.len() {
            block[..8].copy_from_slice(&Sha256::new().update(flow, key).finish(flow));
        } else {
            block[..key.len()].copy_from_slice(key);
        }
        let inner = zip(block, [W::lit(0x3636_3636); 16], W::bitxor);
        let outer = zip(block, [W::lit(0x5c5c_5c5c); 16], W::bitxor);
        Self([Sha256::midstate(flow, inner), Sha256::midstate(flow, outer)])
    }

    /// The first `BLOCKS` × 32 bytes of PBKDF2 with this key as its password.
    #[inline(always)]
    pub(crate) fn pbkdf2<const BLOCKS: usize>(
        self,
        flow: impl Flow<W>,
        salt: &[W],
    ) -> [[W; 8]; BLOCKS] {
        let Self([inner, outer]) = self;
        let salted = Sha256::resume(inner).update(flow, salt);
        // Each block enters at the end and moves forward, so the loop indexes nothing. Unrolled, it
        // would only take longer to compile.
        let (_, derived) = flow.repeat(
            Word::lit(0)..Word::lit(BLOCKS as u32),
            &mut (),
            (W::lit(1), [[W::lit(0); 8]; BLOCKS]),
            #[inline(always)]
            |(), _, (i, earlier)| {
                let digest = salted.update(flow, &[i]).finish(flow);
                let mut derived =
                    [Sha256::resume(outer).update(flow, &digest).finish(flow); BLOCKS];
                derived[..BLOCKS - 1].copy_from_slice(&earlier[1..]);
                (i + W::lit(1), derived)
            },
        );
        derived
    }
}
