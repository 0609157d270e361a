//! A GPU that is open in a worker, behind the same interface as one that is not.
//!
//! A driver shares the worker's memory and output, so each reply is checked to fit its request.

use super::message::{Reply, Request};
use super::worker::Worker;
use adit_common::fault::Fault;
use adit_gpu::{Adapter, BufferId, CommandList, Gpu, KernelId, Programs, Source};
use adit_shaders::{Kernel, KernelForm};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use std::collections::VecDeque;

pub struct RemoteGpu {
    worker: Worker,
    /// How many bytes each submission that is not collected yet has to return. The oldest is first.
    bytes_due: VecDeque<u64>,
}

impl RemoteGpu {
    pub fn open(
        mut worker: Worker,
        adapter: &Adapter,
        form: KernelForm,
        programs: Option<Programs>,
    ) -> Result<Self, Fault> {
        let request = Request::Open(adapter.clone(), form, programs);
        worker.ask(&request, "starting", |reply| matches!(reply, Reply::Opened).then_some(()))?;
        Ok(Self { worker, bytes_due: VecDeque::new() })
    }

    fn ask_to_build(&mut self, request: &Request) -> Result<KernelId, Fault> {
        self.worker.ask(request, "starting", |reply| match reply {
            Reply::Built(id) => Some(id),
            _ => None,
        })
    }
}

impl Gpu for RemoteGpu {
    fn build(&mut self, kernel: &Kernel) -> Result<KernelId, Fault> {
        self.ask_to_build(&Request::Build(kernel.clone()))
    }

    fn build_source(&mut self, source: &Source) -> Result<KernelId, Fault> {
        self.ask_to_build(&Request::BuildSource(source.clone()))
    }

    fn allocate(&mut self, words: u64) -> Result<BufferId, Fault> {
        self.worker.ask(&Request::Allocate(words), "allocating memory", |reply| match reply {
            Reply::Allocated(id) => Some(id),
            _ => None,
        })
    }

    fn free_buffers(&mut self) -> Result<(), Fault> {
        let is_freed = |reply| matches!(reply, Reply::Freed).then_some(());
        self.worker.ask(&Request::FreeBuffers, "freeing memory", is_freed)
    }

    /// A failure shows at the next call that waits for a reply.
    unsafe fn submit(&mut self, lists: &[CommandList]) -> Result<(), Fault> {
        self.worker.tell(&Request::Submit(lists.to_vec()));
        self.bytes_due.push_back(lists.iter().map(CommandList::bytes_read).sum());
        Ok(())
    }

    fn collect(&mut self) -> Result<Vec<u32>, Fault> {
        let due = self.bytes_due.pop_front().expect("work was submitted");
        self.worker.ask(&Request::Collect, "running a launch", |reply| {
            let Reply::Collected(text) = reply else { return None };
            let bytes = BASE64_STANDARD.decode(text).ok()?;
            (bytes.len() as u64 == due).then(|| bytemuck::pod_collect_to_vec(&bytes))
        })
    }
}
