//! The writers, on lavapipe and PoCL. These tests load the drivers into their own process.

use adit_bitecoin::Bitecoin;
use adit_bitecoin::device::{BitecoinDevice, Run};
use adit_common::fault::Fault;
use adit_common::u256::{U256, U256Ext};
use adit_cpu::Isa;
use adit_engine::algorithm::Algorithm;
use adit_engine::drivers::Isolation;
use adit_engine::options::LaunchOptions;
use adit_engine::scan::{Scan, Scanner};
use adit_engine::settings::Settings;
use adit_gpu::drivers::{list, open};
use adit_gpu::*;
use adit_protocol::pow::Header;
use adit_protocol::puzzle::{Hash, Puzzle};
use adit_scrypt::Scrypt;
use adit_scrypt::gpu::GpuScrypt;
use adit_scrypt::plan::{self, Plan};
use adit_shaders::{Form, Kernel};
use adit_shaders::{Style, Traced, Tracer};
use adit_shared::scrypt::NFactor;
use adit_shared::{Flow, Word};
use adit_testing::program::{self, Extra, REGISTERS, Step};
use adit_testing::{has, seeded, vectors};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use std::array;
use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard};

const WORKSIZE: u32 = 8;
const THREADS: usize = 16;

/// The software device of `driver`, for one test at a time.
fn software(driver: &Driver) -> Option<(Adapter, MutexGuard<'static, ()>)> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let adapter = list(driver, |_| ())
        .unwrap_or_default()
        .into_iter()
        .find(|adapter| adapter.kind == Kind::Software);
    has(&format!("a software {} device", driver.backend()), adapter.is_some());
    Some((adapter?, turn))
}

/// wgpu, given the WGSL that `source` has for each kernel.
struct FromWgsl<S> {
    device: wgpu::Device,
    source: S,
}

impl<S: Fn(&Kernel) -> String + Send> Gpu for FromWgsl<S> {
    fn build(&mut self, kernel: &Kernel) -> Result<KernelId, Fault> {
        self.device.build_from(kernel, ::wgpu::ShaderSource::Wgsl((self.source)(kernel).into()))
    }

    fn allocate(&mut self, words: u64) -> Result<BufferId, Fault> {
        self.device.allocate(words)
    }

    unsafe fn submit(&mut self, lists: &[CommandList]) -> Result<(), Fault> {
        // SAFETY: the caller vouches for the same.
        unsafe { self.device.submit(lists) }
    }

    fn collect(&mut self) -> Result<Vec<u32>, Fault> {
        self.device.collect()
    }
}

/// Each thread takes its inputs from its neighbour through workgroup memory, and runs `steps`.
fn kernel(steps: &[Step], unroll: u32, wide: bool) -> Kernel {
    Tracer::trace("random", Style { worksize: WORKSIZE, unroll, wide }, |gpu| {
        let (out, tile) = (gpu.buffer("out"), gpu.shared("tile", WORKSIZE + 1));
        let seeds: [_; REGISTERS] = array::from_fn(|_| gpu.argument("seed"));
        tile.skip(1).store(gpu.thread(), seeds.map(|seed| seed + gpu.global_thread()));
        gpu.barrier();
        let inputs = tile.skip(1).load(gpu.thread() ^ Traced::lit(1));

        let extra = |operation, a, b| match operation {
            Extra::Below => Traced::below(a, b),
            Extra::BrokenLoop => {
                gpu.repeat_while(9, (a, b), |(_, b)| b, |(a, b)| (a + b, b >> 1)).0
            }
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

fn random_programs_agree_with_the_cpu(mut gpu: Box<dyn Gpu>, form: Form) {
    let words = (THREADS * REGISTERS) as u32;
    let out = gpu.allocate(words.into()).unwrap();
    let gpu = RefCell::new(gpu);
    let cases = (program::steps(true), 1..5_u32, prop::array::uniform4(program::word()));
    let result = TestRunner::new(seeded(24)).run(&cases, |(steps, unroll, seeds)| {
        let mut gpu = gpu.borrow_mut();
        let kernel = gpu.build(&kernel(&steps, unroll, form == Form::Tuned))?;
        let launch = Launch {
            kernel,
            buffers: vec![out],
            arguments: seeds.into(),
            workgroups: THREADS as u32 / WORKSIZE,
        };
        // SAFETY: `out` has a quad for each thread.
        unsafe {
            gpu.submit(&[CommandList {
                launches: vec![launch],
                reads: vec![(out, 0..words)],
                writes: Vec::new(),
            }])?
        };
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
    let Some((adapter, _turn)) = software(&Driver::Wgpu(Backend::Vulkan)) else { return };
    random_programs_agree_with_the_cpu(
        open(&adapter, Form::Tuned, None, |_| ()).unwrap(),
        Form::Tuned,
    );
    let device = wgpu::Device::open(&adapter, Form::Plain, |_| ()).unwrap();
    random_programs_agree_with_the_cpu(
        Box::new(FromWgsl { device, source: |kernel: &Kernel| kernel.wgsl().unwrap() }),
        Form::Plain,
    );
}

#[test]
fn random_programs_run_as_opencl_with_and_without_builtins() {
    let Some((adapter, _turn)) = software(&Driver::OpenCl { library: "libOpenCL.so.1".into() })
    else {
        return;
    };
    for form in Form::ALL {
        random_programs_agree_with_the_cpu(open(&adapter, form, None, |_| ()).unwrap(), form);
    }
}

#[test]
fn the_wgsl_passes_the_self_tests_on_several_slabs_slices_and_parts() {
    let Some((adapter, _turn)) = software(&Driver::Wgpu(Backend::Vulkan)) else { return };
    for form in Form::ALL {
        let open = |adapter: &Adapter| {
            let device = wgpu::Device::open(adapter, form, |_| ()).unwrap();
            Box::new(FromWgsl { device, source: |kernel: &Kernel| kernel.wgsl().unwrap() })
        };
        let shape = plan::shape(
            form,
            NFactor::LITECOIN,
            &adapter,
            LaunchOptions::default(),
            &mut Vec::new(),
        )
        .unwrap();
        let shape = adit_shaders::scrypt::Shape { fills_in_parts: true, ..shape };
        let plan = Plan {
            shape,
            hashes: 3 * shape.worksize + 5,
            slab: 3 * shape.worksize,
            fill_workgroups: 2,
            slice: 300,
            pace: (std::time::Duration::from_secs(1), 700),
        };
        let scrypt = Scrypt { nfactor: NFactor::LITECOIN };
        scrypt.self_test(&mut GpuScrypt::new(open(&adapter), plan).unwrap()).unwrap();

        let (bitecoin, narrow) =
            (Bitecoin::new(None), Adapter { has_int64: false, ..adapter.clone() });
        let plan =
            bitecoin.plan(&narrow, form, None, LaunchOptions::default(), &mut Vec::new()).unwrap();
        bitecoin.self_test(&mut *bitecoin.open_gpu(open(&narrow), plan).unwrap()).unwrap();
    }
}

#[test]
fn a_scan_that_would_overrun_the_buffers_is_refused() {
    let Some((adapter, _turn)) = software(&Driver::Wgpu(Backend::Vulkan)) else { return };
    let (nfactor, options) = (NFactor::LITECOIN, LaunchOptions::default());
    let shape = plan::shape(Form::Plain, nfactor, &adapter, options, &mut Vec::new()).unwrap();
    let plan = Plan::new(shape, &adapter, options, &mut Vec::new()).unwrap();
    let gpu = open(&adapter, Form::Plain, None, |_| ()).unwrap();
    let refusal = GpuScrypt::new(gpu, plan).unwrap().start(&Scan::showing_all(
        Header([0; 80]),
        plan.hashes + 1,
        0,
    ));
    assert!(refusal.unwrap_err().to_string().contains("does not fit"));
}

/// The single steps start from any number, which no round does, so no command can run them.
#[test]
fn every_back_end_gives_the_known_bitecoin_answers() {
    let Some(file) = vectors("bitecoin.json") else { return };
    let check = |device: &mut dyn BitecoinDevice| {
        for vector in file["vectors"].as_array().unwrap() {
            let text = |name: &str| vector[name].as_str().unwrap();
            let [id, salt, c] = ["round_id", "round_salt", "c"]
                .map(|name| u128::from_str_radix(text(name), 16).unwrap());
            let [steps, most] =
                ["hash_steps", "max_indices"].map(|name| vector[name].as_u64().unwrap() as u32);
            let hash = Hash::new(
                id as u64,
                salt as u64,
                &hex::decode(text("chain_data")).unwrap(),
                c,
                steps,
            );
            let indices: Vec<u32> = serde_json::from_value(vector["indices"].clone()).unwrap();
            let bid = Puzzle { hash, max_indices: most.try_into().unwrap() }.bid(indices.clone());
            // A list that the reference refuses is never a bid as it stands, and nor is the empty one.
            let Some(bid) = bid.filter(|bid| bid.indices() == indices) else {
                assert!(vector["error"].is_string() || indices.is_empty(), "{}", text("name"));
                continue;
            };
            let of =
                |&first| device.hash(&Run { hash, first, count: 1, show: 0..1 }).unwrap()[0].hex();
            assert_eq!(serde_json::Value::from_iter(indices.iter().map(of)), vector["hashes"]);
            assert_eq!(bid.proof().hex(), text("proof"));
            assert_eq!(bid.proof().leading_zeros(), vector["leading_zeros"]);
        }
        let steps = file["steps"].as_array().unwrap();
        assert!(!steps.is_empty());
        for step in steps {
            let [x, c, out] = ["x", "c", "out"].map(|name| step[name].as_str().unwrap());
            let origin = U256::from_str_radix(x, 16).unwrap().limbs();
            let hash = Hash { origin, ..Hash::unseeded(u128::from_str_radix(c, 16).unwrap(), 1) };
            let found = device.hash(&Run { hash, first: 0, count: 1, show: 0..1 }).unwrap();
            assert_eq!(found[0].hex(), out, "{}", step["name"]);
        }
    };
    let (bitecoin, options) =
        (Bitecoin::new(None), LaunchOptions { bytes: Some(16 << 20), ..LaunchOptions::default() });
    for isa in Isa::available() {
        check(
            &mut *bitecoin.open_cpu(isa, options, &Settings::new(Isolation::InProcess)).unwrap().0,
        );
    }
    for driver in
        [Driver::Wgpu(Backend::Vulkan), Driver::OpenCl { library: "libOpenCL.so.1".into() }]
    {
        let Some((adapter, _turn)) = software(&driver) else { continue };
        for form in Form::ALL {
            let plan = bitecoin.plan(&adapter, form, None, options, &mut Vec::new()).unwrap();
            check(
                &mut *bitecoin.open_gpu(open(&adapter, form, None, |_| ()).unwrap(), plan).unwrap(),
            );
        }
    }
}
