//! The practice exchange: real packets on loopback, fresh random rounds, and one player at a time.
//! It checks bids with big integers.

use crate::net::exchange::{read_packet, write_packet};
use adit_protocol::exchange::packet::{Packet, Submission};
use adit_protocol::exchange::session::wall_clock;
use adit_protocol::url::Address;

use anyhow::{Result, bail, ensure};
use num_bigint::BigUint;
use std::io;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

pub struct Rules {
    pub length: Duration,
    pub max_indices: u32,
    pub multiplier: u128,
    pub steps: RangeInclusive<u32>,
}

/// How many bids the exchange has found right, and how many wrong.
#[derive(Default)]
pub struct Ledger {
    pub right: u64,
    pub wrong: u64,
}

/// Starts the exchange on the current runtime.
pub async fn start(
    rules: Rules,
    ledger: Arc<Mutex<Ledger>>,
    tasks: &mut JoinSet<()>,
) -> io::Result<Address> {
    let (listener, address) = super::loopback::listen().await?;
    tasks.spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let Err(error) = serve(&mut stream, &rules, &ledger).await;
            // The player may have left already.
            let _ = write_packet(&mut stream, &Packet::ServerError { message: error.to_string() })
                .await;
        }
    });
    Ok(address)
}

async fn serve(
    stream: &mut TcpStream,
    rules: &Rules,
    ledger: &Mutex<Ledger>,
) -> Result<std::convert::Infallible> {
    stream.set_nodelay(true)?;
    let mut received = Vec::new();
    let Packet::ClientBeginConnect { client_id, .. } = read_packet(stream, &mut received).await?
    else {
        bail!("expected a greeting");
    };
    let (server_id, exchange_id) = ("adit".into(), "practice".into());
    write_packet(
        stream,
        &Packet::ServerCompleteConnect { protocol_version: 0, server_id, exchange_id },
    )
    .await?;

    let mut round_id = 0;
    loop {
        round_id += 1;
        let round = Round {
            id: round_id,
            salt: fastrand::u64(..),
            chain_data: (0..fastrand::usize(..1000)).map(|_| fastrand::u8(..)).collect(),
            steps: fastrand::u32(rules.steps.clone()),
            rules,
        };
        write_packet(stream, &round.packet()).await?;
        let time_request = wall_clock();
        let time_deadline = time_request + rules.length.as_nanos() as u64;
        write_packet(stream, &Packet::ServerRequestBid { time_request, time_deadline }).await?;

        let Packet::ClientSendBid { indices, proof, time_sent, .. } =
            read_packet(stream, &mut received).await?
        else {
            bail!("expected a bid");
        };
        let (time_received, verdict) =
            (wall_clock(), round.check(&indices, &BigUint::from_slice(&proof)));
        {
            let mut ledger = ledger.lock().expect("nothing panics while holding the ledger");
            verdict.inspect_err(|_| ledger.wrong += 1)?;
            ledger.right += 1;
        }
        let winner =
            Submission { client_id: client_id.clone(), indices, proof, time_sent, time_received };
        write_packet(
            stream,
            &Packet::ServerCompleteRound { round_id, submissions: vec![winner.clone()], winner },
        )
        .await?;
    }
}

struct Round<'r> {
    id: u64,
    salt: u64,
    chain_data: Vec<u8>,
    steps: u32,
    rules: &'r Rules,
}

impl Round<'_> {
    fn packet(&self) -> Packet {
        Packet::ServerBeginRound {
            round_id: self.id,
            salt: self.salt,
            chain_data: self.chain_data.clone(),
            max_indices: self.rules.max_indices,
            multiplier: std::array::from_fn(|i| (self.rules.multiplier >> (32 * i)) as u32),
            steps: self.steps,
        }
    }

    fn hash(&self, index: u32) -> BigUint {
        let fnv = |hash: BigUint, &byte| {
            (hash ^ BigUint::from(byte)) * 1_099_511_628_211_u64 % (1_u128 << 64)
        };
        let chain = self.chain_data.iter().fold(BigUint::from(14_695_981_039_346_656_037_u64), fnv);
        let doubled =
            |x: BigUint, part: BigUint| (x << 64) + part % (1_u64 << 32) * ((1_u64 << 32) + 1);
        let seed =
            [chain, self.salt.into(), self.id.into()].into_iter().fold(BigUint::ZERO, doubled);
        let step =
            |x: BigUint, _| (&x & BigUint::from(u128::MAX)) * self.rules.multiplier + (x >> 128);
        (0..self.steps).fold((seed << 64) + index, step)
    }

    fn check(&self, indices: &[u32], proof: &BigUint) -> Result<()> {
        ensure!(
            (1..=self.rules.max_indices as usize).contains(&indices.len()),
            "the bid is empty or too long"
        );
        ensure!(indices.is_sorted_by(|a, b| a < b), "the indices do not rise");
        let right = indices.iter().fold(BigUint::ZERO, |proof, &index| proof ^ self.hash(index));
        ensure!(*proof == right, "the proof is wrong");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use adit_common::u256::U256Ext;
    use adit_protocol::puzzle::Hash;

    #[test]
    fn only_a_right_bid_passes() {
        let rules = &Rules {
            length: Duration::ZERO,
            max_indices: 2,
            multiplier: u128::MAX / 3,
            steps: 5..=5,
        };
        let round = Round {
            id: u64::MAX / 5,
            salt: u64::MAX / 7,
            chain_data: vec![200, 1],
            steps: 5,
            rules,
        };
        let hash = Hash::new(round.id, round.salt, &round.chain_data, rules.multiplier, 5);
        let verdict = |indices: &[u32], error: u8| {
            let proof =
                indices.iter().fold(BigUint::from(error), |proof, &i| proof ^ hash.of(i).big());
            round.check(indices, &proof).map_or_else(|error| error.to_string(), |()| "right".into())
        };
        assert_eq!(verdict(&[0, u32::MAX], 0), "right");
        assert_eq!(verdict(&[0, u32::MAX], 1), "the proof is wrong");
        assert_eq!([verdict(&[], 0), verdict(&[1, 2, 3], 0)], ["the bid is empty or too long"; 2]);
        assert_eq!([verdict(&[2, 1], 0), verdict(&[1, 1], 0)], ["the indices do not rise"; 2]);
    }
}
