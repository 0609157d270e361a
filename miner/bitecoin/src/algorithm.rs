//! What the engine needs to know of Bitecoin.

use crate::check;
use crate::cpu::CpuBitecoin;
use crate::device::{BitecoinDevice, Capacity};
use crate::gpu::{self, GpuBitecoin, Plan};
use crate::player::Player;
use crate::solver::differences::DifferenceCache;
use crate::solver::{self, Solver};
use adit_common::fault::Fault;
use adit_common::stop::Stop;
use adit_common::{system, text, threads};
use adit_cpu::Isa;
use adit_engine::algorithm::Algorithm;
use adit_engine::binary::{Binary, Damaged};
use adit_engine::context::DeviceContext;
use adit_engine::options::LaunchOptions;
use adit_engine::scheduler::Scheduler;
use adit_engine::settings::Settings;
use adit_gpu::{Adapter, Gpu};
use adit_shaders::KernelForm;
use adit_shaders::bitecoin::Shape;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The key of Bitecoin's shape in a kernel binary.
pub const BINARY_KEY: &str = "bitecoin";

/// By default, the lists get about what a core can fill in a round of some seconds.
const BYTES_PER_THREAD: u64 = 768 << 20;

/// How often a paused device looks whether it may play again.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Bitecoin {
    differences: Arc<DifferenceCache>,
}

impl Bitecoin {
    /// The searches for sparse differences are kept in `cache_folder`, if one is given.
    pub fn new(cache_folder: Option<PathBuf>) -> Self {
        Self { differences: Arc::new(DifferenceCache::open(cache_folder)) }
    }
}

fn shape_in(binary: &Binary, form: KernelForm) -> Result<Option<Shape>, Damaged> {
    let shape = binary.shape(BINARY_KEY, |shape: &Shape| (1..=1024).contains(&shape.worksize))?;
    Ok(shape.filter(|shape| KernelForm::from(shape.form) == form))
}

impl Algorithm for Bitecoin {
    const NAME: &str = "bitecoin";
    type Open = dyn BitecoinDevice;
    type Plan = Plan;

    fn open_cpu(
        &self,
        isa: Isa,
        options: LaunchOptions,
        settings: &Settings,
    ) -> Result<(Box<Self::Open>, String), Fault> {
        let threads = settings.threads;
        let usual =
            || (system::available_memory() / 4).min(u64::from(threads.get()) * BYTES_PER_THREAD);
        let capacity =
            Capacity::fitting(options.bytes.unwrap_or_else(usual), isize::MAX as u64 / 4)?;
        let setup = format!(
            "{}, up to {} of memory",
            text::counted(threads.get(), "thread"),
            text::bytes(capacity.bytes())
        );
        Ok((Box::new(CpuBitecoin::new(isa, threads, capacity)?), setup))
    }

    fn plan(
        &self,
        adapter: &Adapter,
        form: KernelForm,
        binary: Option<&Binary>,
        options: LaunchOptions,
        _: &mut Vec<String>,
    ) -> Result<Plan, Fault> {
        let stored = binary.and_then(|binary| shape_in(binary, form).ok()?);
        Plan::new(adapter, stored.unwrap_or_else(|| gpu::shape(form, adapter, options)), options)
    }

    fn bytes(plan: Plan) -> u64 {
        plan.capacity.bytes()
    }

    fn open_gpu(&self, gpu: Box<dyn Gpu>, plan: Plan) -> Result<Box<Self::Open>, Fault> {
        Ok(Box::new(GpuBitecoin::new(gpu, plan)?))
    }

    fn self_test(&self, device: &mut Self::Open) -> Result<(), Fault> {
        check::self_test(device)
    }

    fn mine(
        &self,
        device: &mut Self::Open,
        context: &DeviceContext,
        time: Duration,
    ) -> Result<f64, Fault> {
        let DeviceContext { scheduler, throttle, settings, .. } = context;
        let (mut solver, started, mut hashes) =
            (Solver::new(&self.differences, context.rank), Instant::now(), 0);
        for round in scheduler.rounds(settings.stop()) {
            // After a pause, the search starts again in what is left of the round.
            while scheduler.is_current_round(&round)
                && !round.is_over()
                && !settings.stop().is_set()
            {
                let duty = throttle.duty();
                if duty == 0.0 {
                    settings.stop().sleep(POLL_INTERVAL);
                    continue;
                }
                let mut player = Player::new(device, context, &round);
                let result = solver.solve(&mut player, &round, duty);
                player.report();
                hashes += player.total;
                match result {
                    Ok(()) => break,
                    Err(Fault::Stopped) => {}
                    Err(fault) => return Err(fault),
                }
            }
            if started.elapsed() >= time {
                return Ok(hashes as f64 / started.elapsed().as_secs_f64());
            }
        }
        Err(Fault::Stopped)
    }

    /// The first bids of a round are computed without a device, so there is one even if every device fails.
    fn start_helpers(&self, scheduler: &Arc<Scheduler>, stop: &Stop) -> io::Result<()> {
        let (scheduler, stop) = (Arc::clone(scheduler), stop.clone());
        threads::spawn("openings", move || {
            scheduler.rounds(&stop).for_each(|round| solver::open(&round))
        })
        .map(drop)
    }

    fn can_run(&self, binary: &Binary, form: KernelForm) -> Result<bool, Damaged> {
        Ok(shape_in(binary, form)?.is_some())
    }

    fn free_memory(device: &mut Self::Open) -> Result<(), Fault> {
        device.free_memory()
    }
}
