//! A GPU that is open in a worker, behind the same interfaces as one that is not. A driver shares
//! the worker's memory and output, so each reply is checked to fit its request.

use super::process::Worker;
use super::{Order, Reply, Request};
use crate::bitecoin::BitecoinDevice;
use crate::bitecoin::device::{Capacity, Entry, Merge, Run, Sift};
use crate::hasher::NFactor;
use crate::hasher::{Findings, Scan, Scanner};
use crate::scrypt::plan::Plan;
use adit_common::fault::Fault;
use adit_common::u256::{U256, U256Ext};
use adit_gpu::{Adapter, Programs};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use std::collections::VecDeque;
use std::ops::Range;

pub struct Remote<P> {
    worker: Worker,
    plan: P,
    /// The scans that were started and are not finished. The oldest is first.
    scans: VecDeque<Scan>,
}

impl Worker {
    pub fn open_scrypt(
        self,
        adapter: Adapter,
        plan: Plan,
        programs: Option<Programs>,
    ) -> Result<Remote<Plan>, Fault> {
        self.open(&Request::OpenScrypt(adapter, plan, programs), plan)
    }

    pub fn open_bitecoin(
        self,
        adapter: Adapter,
        plan: crate::bitecoin::gpu::Plan,
        programs: Option<Programs>,
    ) -> Result<Remote<crate::bitecoin::gpu::Plan>, Fault> {
        self.open(&Request::OpenBitecoin(adapter, plan, programs), plan)
    }

    fn open<P>(mut self, request: &Request, plan: P) -> Result<Remote<P>, Fault> {
        self.ask(request, "starting", |reply| matches!(reply, Reply::Opened).then_some(()))?;
        Ok(Remote { worker: self, plan, scans: VecDeque::new() })
    }
}

impl Scanner for Remote<Plan> {
    fn nfactor(&self) -> NFactor {
        self.plan.shape.nfactor
    }

    fn copy_bandwidth(&mut self) -> Result<f64, Fault> {
        self.worker.ask(&Request::Copy, "copying memory", |reply| match reply {
            Reply::Copied(rate) => Some(rate),
            _ => None,
        })
    }

    fn batch(&self) -> u32 {
        self.plan.hashes
    }

    fn start(&mut self, scan: &Scan) -> Result<(), Fault> {
        self.worker.tell(&Request::Start(scan.clone()));
        self.scans.push_back(scan.clone());
        Ok(())
    }

    fn finish(&mut self) -> Result<Findings, Fault> {
        let scan = self.scans.pop_front().expect("a scan was started");
        self.worker.ask(&Request::Finish, "running a launch", |reply| match reply {
            Reply::Finished(findings) if findings.fit(&scan) => Some(findings),
            _ => None,
        })
    }
}

impl Remote<crate::bitecoin::gpu::Plan> {
    /// The result has to be `count` items.
    fn order<T: bytemuck::Pod>(&mut self, order: Order, count: usize) -> Result<Vec<T>, Fault> {
        self.worker.ask(&Request::Order(order), "running a launch", |reply| match reply {
            Reply::Done(text) => {
                let bytes = BASE64_STANDARD.decode(text).ok()?;
                (bytes.len() == count * size_of::<T>())
                    .then(|| bytemuck::pod_collect_to_vec(&bytes))
            }
            _ => None,
        })
    }
}

impl BitecoinDevice for Remote<crate::bitecoin::gpu::Plan> {
    fn capacity(&self) -> Capacity {
        self.plan.capacity
    }

    fn hash(&mut self, run: &Run) -> Result<Vec<U256>, Fault> {
        let hashes = self.order(Order::Hash(run.clone()), run.show.len())?;
        Ok(hashes.into_iter().map(U256::from_limbs).collect())
    }

    fn sift(&mut self, sift: &Sift) -> Result<u32, Fault> {
        Ok(self.order(Order::Sift(sift.clone()), 1)?[0])
    }

    fn merge(&mut self, merge: &Merge) -> Result<u32, Fault> {
        Ok(self.order(Order::Merge(merge.clone()), 1)?[0])
    }

    fn places(&mut self, parts: &[Range<u32>]) -> Result<Vec<u32>, Fault> {
        self.order(Order::Places(parts.into()), parts.iter().map(Range::len).sum())
    }

    fn entries(&mut self, list: usize, parts: &[Range<u32>]) -> Result<Vec<Entry>, Fault> {
        self.order(Order::Entries(list, parts.into()), parts.iter().map(Range::len).sum())
    }
}
