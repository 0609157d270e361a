//! Which node to mine on, and whom its blocks pay.

use crate::url::Address;
use std::path::PathBuf;

#[derive(Clone, PartialEq)]
pub struct Config {
    pub address: Address,
    pub login: Login,
    pub options: Options,
    pub retries: Option<u32>,
}

#[derive(Clone, PartialEq)]
pub enum Login {
    /// `USER:PASSWORD`
    Password(String),
    /// A file that holds `USER:PASSWORD`, and changes whenever the node starts.
    Cookie(PathBuf),
}

#[derive(Clone, PartialEq)]
pub struct Options {
    pub payout: String,
    /// Text for the coinbase, of up to [`Self::MAX_SIGNATURE`] bytes.
    pub signature: String,
    pub cookie: Option<PathBuf>,
    /// Where blocks are kept until the node has them.
    pub folder: PathBuf,
    /// After how many blocks a reward can be spent.
    pub maturity: u32,
    /// The chains that are merge-mined with this node's.
    pub aux: Vec<AuxChain>,
}

#[derive(Clone, PartialEq)]
pub struct AuxChain {
    pub address: Address,
    pub login: Login,
    pub payout: String,
    pub maturity: u32,
}

impl Options {
    /// The coinbase's script has 100 bytes, and the height and the extranonce need some.
    pub const MAX_SIGNATURE: usize = 75;
    /// The commitment to the aux blocks takes 45 more.
    pub const MAX_MERGED_SIGNATURE: usize = Self::MAX_SIGNATURE - 45;
}
