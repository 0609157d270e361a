//! A node's answer to `submitblock`, which is not always the truth.

/// What a node has said to `submitblock`.
#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    Taken,
    Duplicate,
    /// Another block holds that height.
    Stale,
    /// The node cannot take the block yet, for this reason.
    TooEarly(String),
    /// The node calls the block invalid, for this reason.
    Invalid(String),
    /// It is refused, and no reason is given.
    Rejected,
    /// The result is of a kind that BIP 22 does not have.
    Unclear,
}

impl Claim {
    /// `shown` is the same reason, fit to be shown.
    pub fn of_reason(reason: &str, shown: String) -> Self {
        match reason {
            "duplicate" => Self::Duplicate,
            "rejected" | "" => Self::Rejected,
            // Up to Litecoin 0.14, `bad-prevblk` is also said of a parent that is only missing.
            "prev-blk-not-found" | "bad-prevblk" | "time-too-new" => Self::TooEarly(shown),
            _ if reason.contains("inconclusive") || reason.starts_with("stale") => Self::Stale,
            _ => Self::Invalid(shown),
        }
    }
}
