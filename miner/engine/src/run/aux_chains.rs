//! The state and the counts of a chain that is merge-mined.

use super::stats::Counts;
use adit_protocol::event::AuxNews;
use adit_protocol::job::AuxWork;
use adit_protocol::url::Address;
use std::sync::Arc;

#[derive(Clone)]
pub struct AuxChain {
    pub node: Address,
    /// Its latest block, while its node is up.
    pub work: Option<Arc<AuxWork>>,
    /// Why its node gives no work.
    pub problem: Option<String>,
    pub counts: Counts,
}

/// A chain is added to `chains` with its first news. Several parent nodes may bring news of one.
pub(super) fn handle_news(chains: &mut Vec<AuxChain>, node: &Address, news: &AuxNews) {
    let place = chains.iter().position(|chain| chain.node == *node).unwrap_or_else(|| {
        chains.push(AuxChain {
            node: node.clone(),
            work: None,
            problem: None,
            counts: Counts::default(),
        });
        chains.len() - 1
    });
    let chain = &mut chains[place];
    match news {
        AuxNews::Work { work, .. } => (chain.work, chain.problem) = (Some(Arc::clone(work)), None),
        AuxNews::Lost { why, .. } => (chain.work, chain.problem) = (None, Some(why.clone())),
        AuxNews::Verdict(receipt, verdict) => chain.counts.add(receipt, verdict),
        AuxNews::Connecting | AuxNews::Block(_) => {}
    }
}
