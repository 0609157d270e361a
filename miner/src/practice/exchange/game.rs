//! Holds one round after another, for the players who have taken a seat.
//!
//! A round ends when all their bids are in, or at its deadline. So no player can hold up the others.

use super::ledger::SharedLedger;
use super::round::{Round, Rules};
use adit_protocol::exchange::packet::Submission;
use adit_protocol::exchange::session::wall_clock;
use num_bigint::BigUint;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{self, Instant};

/// A lone player who bids at once would otherwise fill the log, and top the scoreboard for good.
const MIN_PUBLIC_ROUND: Duration = Duration::from_secs(1);
/// A bid that came on time gets this long for its check.
const CHECK_TIME: Duration = Duration::from_millis(200);

/// Through this, a player who is ready gets the next round.
pub type Seat = oneshot::Sender<Deal>;

pub struct Deal {
    pub round: Arc<Round>,
    /// By the exchange's clock, in nanoseconds since the Unix epoch.
    pub deadline: u64,
    pub bids: mpsc::UnboundedSender<Bid>,
    /// It is set when the round ends, for a player whose bid is late.
    pub winner: Arc<OnceLock<Submission>>,
}

/// A bid that has been checked. With it, its player takes a seat in the next round.
pub struct Bid {
    pub submission: Submission,
    pub outcome: oneshot::Sender<Arc<Outcome>>,
    pub next_seat: Seat,
}

pub struct Outcome {
    pub winner: Submission,
    pub submissions: Vec<Submission>,
}

/// The leading zero bits of a proof.
fn score(submission: &Submission) -> u64 {
    256 - BigUint::from_slice(&submission.proof).bits()
}

/// The original exchange draws by lot, with the weight proof^(-1/2). Two more zero bits double it.
fn draw_winner(submissions: &[Submission]) -> Option<&Submission> {
    let ticket = |submission: &Submission| {
        let proof = submission
            .proof
            .iter()
            .rev()
            .fold(0.0, |high, &limb| high * 2_f64.powi(32) + f64::from(limb));
        // The lowest of such exponential draws belongs to each in proportion to its weight.
        -(1.0 - fastrand::f64()).ln() * (proof + 1.0).sqrt()
    };
    let tickets = submissions.iter().map(|submission| (ticket(submission), submission));
    tickets.min_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, winner)| winner)
}

/// `lobby` brings the seats of those who are new, or whose last bid was late.
pub async fn hold_rounds(
    rules: &Rules,
    mut lobby: mpsc::UnboundedReceiver<Seat>,
    ledger: &SharedLedger,
) {
    let mut seats = Vec::new();
    for id in 1.. {
        if seats.is_empty() {
            let Some(seat) = lobby.recv().await else { return };
            seats.push(seat);
        }
        seats.extend(std::iter::from_fn(|| lobby.try_recv().ok()));
        let (round, (sender, mut receiver)) =
            (Arc::new(Round::random(id, rules)), mpsc::unbounded_channel());
        let (end, deadline) =
            (Instant::now() + rules.length, wall_clock() + rules.length.as_nanos() as u64);
        let (began, drawn) = (Instant::now(), Arc::default());
        for seat in seats.drain(..) {
            let _ = seat.send(Deal {
                round: Arc::clone(&round),
                deadline,
                bids: sender.clone(),
                winner: Arc::clone(&drawn),
            });
        }
        drop(sender);
        let mut bids: Vec<Bid> = Vec::new();
        while let Ok(Some(bid)) = time::timeout_at(end + CHECK_TIME, receiver.recv()).await {
            bids.push(bid);
        }
        drop(receiver);
        if ledger.lock().is_logging {
            time::sleep_until(end.min(began + MIN_PUBLIC_ROUND)).await;
        }

        let submissions = Vec::from_iter(bids.iter().map(|bid| bid.submission.clone()));
        let Some(winner) = draw_winner(&submissions).cloned() else { continue };
        let _ = drawn.set(winner.clone());
        let mut ledger = ledger.lock();
        for submission in &submissions {
            let (record, score) = (ledger.record(&submission.client_id), score(submission));
            (record.bids, record.scores, record.best) =
                (record.bids + 1, record.scores + score, record.best.max(score));
        }
        ledger.record(&winner.client_id).wins += 1;
        let count = adit_common::text::counted(submissions.len() as u64, "bid");
        ledger.tell(format_args!(
            "Round {id}: {count}. {} has won with a score of {}",
            winner.client_id,
            score(&winner)
        ));
        let outcome = Arc::new(Outcome { winner, submissions });
        for bid in bids {
            let _ = bid.outcome.send(Arc::clone(&outcome));
            seats.push(bid.next_seat);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_more_zero_bits_double_the_chance_to_win() {
        fastrand::seed(1);
        let bid = |top| Submission {
            client_id: String::new(),
            indices: Vec::new(),
            proof: [0, 0, 0, 0, 0, 0, 0, top],
            time_sent: 0,
            time_received: 0,
        };
        let bids = [bid(1), bid(4)];
        let wins = (0..3000).filter(|_| draw_winner(&bids) == Some(&bids[0])).count();
        assert!((1900..2100).contains(&wins), "{wins}");
    }
}
