//! The writers, on lavapipe and PoCL. These tests load the drivers into their own process.

use super::plan::{self, Plan, Wishes};
use super::*;
use crate::cli::Format;
use crate::commands::export;
use crate::device::check;
use crate::testing::program::{self, Extra, REGISTERS, Step};
use crate::testing::{has, seeded};
use adit_shaders::{Dialect, Traced, Tracer};
use adit_shared::{Flow, Word};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use std::array;
use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard};

const WORKSIZE: u32 = 8;
const THREADS: usize = 16;

/// The software device of `driver`, for one test at a time.
fn software(driver: &Driver) -> Option<(Route, MutexGuard<'static, ()>)> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let route = list(driver, |_| ())
        .unwrap_or_default()
        .into_iter()
        .find(|route| route.kind == Kind::Software);
    has(&format!("a software {} device", driver.api()), route.is_some());
    Some((route?, turn))
}

/// wgpu, given the WGSL that `source` has for each kernel.
struct FromWgsl<S> {
    device: wgpu::Device,
    source: S,
}

impl<S: Fn(&Kernel) -> String> Gpu for FromWgsl<S> {
    fn build(&mut self, kernel: &Kernel) -> Result<KernelId, Fault> {
        self.device.build_from(kernel, ::wgpu::ShaderSource::Wgsl((self.source)(kernel).into()))
    }

    fn allocate(&mut self, words: u64) -> Result<BufferId, Fault> {
        self.device.allocate(words)
    }

    unsafe fn submit(&mut self, lanes: &[Lane]) -> Result<(), Fault> {
        // SAFETY: the caller vouches for the same.
        unsafe { self.device.submit(lanes) }
    }

    fn collect(&mut self) -> Result<Vec<u32>, Fault> {
        self.device.collect()
    }
}

/// Each thread takes its inputs from its neighbour through workgroup memory, and runs `steps`.
fn kernel(steps: &[Step], unroll: u32) -> Kernel {
    Tracer::trace("random", WORKSIZE, unroll, |gpu| {
        let (out, tile) = (gpu.buffer("out"), gpu.shared("tile", WORKSIZE + 1));
        let seeds: [_; REGISTERS] = array::from_fn(|_| gpu.argument("seed"));
        tile.skip(1).store(gpu.thread(), seeds.map(|seed| seed + gpu.global_thread()));
        gpu.barrier();
        let inputs = tile.skip(1).load(gpu.thread() ^ Traced::lit(1));

        let extra = |operation, a, b| match operation {
            Extra::Below => Traced::below(a, b),
            Extra::Subtract => a - b,
            Extra::Multiply(factor) => a * factor,
            Extra::Divide(divisor) => a / divisor,
            Extra::Remainder(divisor) => a % divisor,
            Extra::UnevenLoop => {
                gpu.repeat(Traced::lit(0)..b % 4, &mut (), a, |(), _, sum| sum + b)
            }
        };
        let (registers, checksum) = program::run(gpu, steps, (inputs, Traced::lit(0)), &extra);
        let store =
            || out.store(gpu.global_thread(), registers.map(|register| register + checksum));
        gpu.when(checksum & Traced::lit(4), store);
        gpu.when((checksum & Traced::lit(4)).is_zero(), store);
    })
}

fn random_programs_agree_with_the_cpu(mut gpu: Box<dyn Gpu>) {
    let words = (THREADS * REGISTERS) as u32;
    let out = gpu.allocate(words.into()).unwrap();
    let gpu = RefCell::new(gpu);
    let cases = (program::steps(true), 1..5_u32, prop::array::uniform4(program::word()));
    let result = TestRunner::new(seeded(24)).run(&cases, |(steps, unroll, seeds)| {
        let mut gpu = gpu.borrow_mut();
        let kernel = gpu.build(&kernel(&steps, unroll))?;
        let launch = Launch {
            kernel,
            buffers: vec![out],
            arguments: seeds.into(),
            workgroups: THREADS as u32 / WORKSIZE,
        };
        // SAFETY: `out` has a quad for each thread.
        unsafe { gpu.submit(&[Lane { launches: vec![launch], reads: vec![(out, 0..words)] }])? };
        let of_thread = |thread: u32| {
            program::expected(&steps, seeds.map(|seed| seed.wrapping_add(thread ^ 1)))
        };
        prop_assert_eq!(
            gpu.collect()?,
            (0..THREADS as u32).flat_map(of_thread).collect::<Vec<_>>()
        );
        Ok(())
    });
    result.unwrap();
}

#[test]
fn random_programs_run_as_naga_ir_and_as_wgsl() {
    let Some((route, _turn)) = software(&Driver::Wgpu(Api::Vulkan)) else { return };
    random_programs_agree_with_the_cpu(open(&route, Form::Tuned, None, |_| ()).unwrap());
    let device = wgpu::Device::open(&route, Form::Plain, |_| ()).unwrap();
    random_programs_agree_with_the_cpu(Box::new(FromWgsl {
        device,
        source: |kernel: &Kernel| kernel.wgsl().unwrap(),
    }));
}

#[test]
fn random_programs_run_as_opencl_with_and_without_builtins() {
    let Some((route, _turn)) = software(&Driver::OpenCl { library: "libOpenCL.so.1".into() })
    else {
        return;
    };
    for form in Form::ALL {
        random_programs_agree_with_the_cpu(open(&route, form, None, |_| ()).unwrap());
    }
}

#[test]
fn the_exported_wgsl_passes_the_self_test_on_several_slabs_and_slices() {
    let Some((route, _turn)) = software(&Driver::Wgpu(Api::Vulkan)) else { return };
    for form in Form::ALL {
        let shape = plan::shape(form, route.kind, route.limits, Wishes::default(), &mut Vec::new())
            .unwrap();
        let files = export::sources(Format::Wgsl, shape, Dialect::Portable).unwrap();
        let source = move |kernel: &Kernel| {
            let (_, text) = files.iter().find(|(name, _)| name.starts_with(kernel.name())).unwrap();
            String::from_utf8(text.clone()).unwrap()
        };
        let device = wgpu::Device::open(&route, form, |_| ()).unwrap();
        let plan = Plan { shape, hashes: 2 * shape.worksize + 5, slab: shape.worksize, slice: 300 };
        check::self_test(&mut Scrypt::new(Box::new(FromWgsl { device, source }), plan).unwrap())
            .unwrap();
    }
}
