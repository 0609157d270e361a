//! What each parser has to hold to, whatever its input. The targets in `fuzz/` call these, and so do
//! the property tests below.

use crate::bitecoin::exchange::packet::Packet;

/// Packets come out the same however the bytes are split, and survive being sent again.
pub fn bitecoin(bytes: &[u8]) {
    let in_pieces = |piece: usize| {
        let (mut received, mut results) = (Vec::new(), Vec::new());
        for piece in bytes.chunks(piece) {
            received.extend(piece);
            while let Some(result) = Packet::decode(&mut received).transpose() {
                results.push(result);
                if results.last().is_some_and(Result::is_err) {
                    return results;
                }
            }
        }
        results
    };
    let results = in_pieces(usize::MAX);
    assert_eq!(results, in_pieces(3));
    for packet in results.into_iter().flatten() {
        assert_eq!(Packet::decode(&mut packet.encode(1)), Ok(Some(packet)));
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::seeded;
    use proptest::prelude::*;
    use proptest::sample::Index;

    /// One of the files in a target's folder of seeds, with some bytes changed, added or dropped.
    fn damaged(target: &str) -> impl Strategy<Value = Vec<u8>> {
        let folder =
            std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds").join(target);
        let mut seeds: Vec<_> = folder
            .read_dir()
            .unwrap()
            .map(|file| std::fs::read(file.unwrap().path()).unwrap())
            .collect();
        seeds.sort();
        let piece = prop_oneof![
            prop::collection::vec(any::<u8>(), 0..3),
            "[-0-9e.]{1,12}|null|true|[\\[\\]{}\",:|]".prop_map(String::into_bytes),
        ];
        let edits = prop::collection::vec((any::<Index>(), 0..4_usize, piece), 0..4);
        (prop::sample::select(seeds), edits).prop_map(|(mut bytes, edits)| {
            for (place, length, piece) in edits {
                let start = place.index(bytes.len() + 1);
                bytes.splice(start..bytes.len().min(start + length), piece);
            }
            bytes
        })
    }

    proptest! {
        #![proptest_config(seeded(3000))]

        #[test]
        fn bitecoin(bytes in damaged("bitecoin")) {
            super::bitecoin(&bytes);
        }
    }
}
