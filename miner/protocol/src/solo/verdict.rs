//! Decides from a node's answers what has become of a block.
//!
//! The answer to `submitblock` does not always settle it. A node says `duplicate` of a stale block too.
//! Litecoin 0.8 says `null` of a stale block and of one whose parent it lacks, and `rejected` of one
//! that it has already. A node of another coin calls any block invalid. So where an answer is open to
//! doubt, the node is asked whether it has the block, or else the block's parent.

use super::claim::Claim;
use super::rpc::{self, Answer, RpcError};

/// What is known of the node, as it bears on one block.
#[derive(Clone, Copy)]
pub struct Context {
    /// It has built on the block's parent, and has not been away since.
    pub has_parent: bool,
    /// Its chain is at least as long as the block would make it.
    pub has_height: bool,
    /// It is so old that it may say `null` of a block that is stale, or that it drops.
    pub is_old: bool,
}

/// A claim that has to be checked.
#[derive(Clone, Debug, PartialEq)]
pub enum Check {
    Block(Claim),
    Parent(Claim),
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Accepted,
    Stale,
    /// The block is invalid, for this reason.
    Invalid(String),
    LookUp(Check),
    /// The node was not reached, so the block is sent again soon. The text says why.
    Resend(String),
    /// The node has not judged the block, and may do so later. The text says why.
    Wait(String),
}

/// Decides what has become of a block. The reply is to `check` if one is given, or else to `submitblock`.
pub fn next(check: Option<Check>, reply: Result<Answer, RpcError>, context: Context) -> Next {
    use RpcError::{Forbidden, Refused, Unreadable};
    let is_missing = matches!(reply, Err(Refused { code: rpc::INVALID_ADDRESS_OR_KEY, .. }));
    match (check, reply) {
        (None, Ok(Answer::Claim(claim))) => after_claim(claim, context),
        (None, Err(Refused { code: rpc::DECODE_FAILED, message })) => {
            after_claim(Claim::Invalid(message), context)
        }

        (Some(Check::Block(_)), Ok(Answer::Confirmations(1..))) => Next::Accepted,
        (Some(Check::Block(_)), Ok(_)) => after_claim(Claim::Stale, context),
        (Some(Check::Block(claim)), _) if is_missing => match claim {
            Claim::Rejected => after_claim(Claim::Invalid("rejected".into()), context),
            _ => Next::Wait("the node has not kept it".into()),
        },

        // Unless something follows the parent, the node may only be behind.
        (Some(Check::Parent(Claim::Stale)), Ok(Answer::Confirmations(..2)))
            if !context.has_height =>
        {
            Next::Wait("the node's chain has not reached it".into())
        }
        (Some(Check::Parent(claim)), Ok(_)) => believe(claim),
        (Some(Check::Parent(_)), _) if is_missing => {
            Next::Wait("the node lacks the block before it".into())
        }

        // A node that cannot be asked has to be taken at its word.
        (
            Some(Check::Block(claim) | Check::Parent(claim)),
            Err(Refused { code: rpc::METHOD_NOT_FOUND, .. } | Unreadable { .. } | Forbidden),
        ) => believe(claim),
        (_, Err(error @ Refused { .. })) => Next::Wait(error.to_string()),
        (_, Err(error)) => Next::Resend(error.to_string()),
        (None, Ok(_)) => believe(Claim::Unclear),
    }
}

fn after_claim(claim: Claim, context: Context) -> Next {
    match claim {
        Claim::Taken if context.has_parent && !context.is_old => Next::Accepted,
        Claim::Taken | Claim::Duplicate | Claim::Rejected | Claim::Unclear => {
            Next::LookUp(Check::Block(claim))
        }
        Claim::Stale | Claim::Invalid(_) if !context.has_parent => {
            Next::LookUp(Check::Parent(claim))
        }
        _ => believe(claim),
    }
}

fn believe(claim: Claim) -> Next {
    match claim {
        // A duplicate is ours, from a try whose answer was lost.
        Claim::Taken | Claim::Duplicate => Next::Accepted,
        Claim::Stale => Next::Stale,
        Claim::Invalid(reason) => Next::Invalid(reason),
        Claim::Rejected => Next::Invalid("rejected".into()),
        Claim::TooEarly(reason) => Next::Wait(format!("the node says: {reason}")),
        Claim::Unclear => Next::Wait("the node's answer to submitblock is no verdict".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_stale_only_if_the_node_has_another_at_its_height() {
        let after_parent = |confirmations, has_height| {
            let context = Context { has_parent: false, has_height, is_old: false };
            next(
                Some(Check::Parent(Claim::Stale)),
                Ok(Answer::Confirmations(confirmations)),
                context,
            )
        };
        assert!(matches!(
            [after_parent(-1, false), after_parent(1, false)],
            [Next::Wait(_), Next::Wait(_)]
        ));
        assert_eq!([after_parent(2, false), after_parent(-1, true)], [Next::Stale, Next::Stale]);
    }
}
