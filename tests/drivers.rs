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
use adit_shaders::program::{Program, WORKGROUPS};
use adit_shaders::{Kernel, KernelForm, Shuffles};
use adit_shared::scrypt::NFactor;
use adit_testing::{has, vectors};
use std::num::NonZeroU32;
use std::sync::{Mutex, MutexGuard};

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

/// wgpu, given the WGSL of each kernel.
struct FromWgsl(wgpu::Device);

impl Gpu for FromWgsl {
    fn build(&mut self, kernel: &Kernel) -> Result<KernelId, Fault> {
        self.build_source(&Source {
            name: kernel.name().into(),
            worksize: kernel.worksize(),
            buffers: kernel.buffer_count() as u32,
            arguments: kernel.argument_count() as u32,
            code: Code::Wgsl(kernel.wgsl().unwrap()),
        })
    }

    fn build_source(&mut self, source: &Source) -> Result<KernelId, Fault> {
        self.0.build_source(source)
    }

    fn allocate(&mut self, words: u64) -> Result<BufferId, Fault> {
        self.0.allocate(words)
    }

    fn free_buffers(&mut self) -> Result<(), Fault> {
        self.0.free_buffers()
    }

    unsafe fn submit(&mut self, lists: &[CommandList]) -> Result<(), Fault> {
        // SAFETY: the caller vouches for the same.
        unsafe { self.0.submit(lists) }
    }

    fn collect(&mut self) -> Result<Vec<u32>, Fault> {
        self.0.collect()
    }
}

fn random_programs_agree_with_the_cpu(mut gpu: Box<dyn Gpu>, form: KernelForm, shuffles: Shuffles) {
    let words = 4 * Program::random(0).inputs.len() as u32;
    let buffers = [(); 2].map(|()| gpu.allocate(words.into()).unwrap());
    for program in (0..12).map(Program::random) {
        let launch = Launch {
            kernel: gpu.build(&program.kernel(form, true, shuffles)).unwrap(),
            buffers: buffers.into(),
            arguments: vec![program.argument],
            workgroups: WORKGROUPS,
        };
        let list = CommandList {
            writes: vec![(buffers[0], program.inputs.concat())],
            launches: vec![launch],
            reads: vec![(buffers[1], 0..words)],
        };
        // SAFETY: both buffers have four words for each thread.
        unsafe { gpu.submit(&[list]).unwrap() };
        assert_eq!(gpu.collect().unwrap(), program.expected().concat(), "{program}");
    }
}

#[test]
fn random_programs_run_as_naga_ir_and_as_wgsl() {
    let Some((adapter, _turn)) = software(&Driver::Wgpu(Backend::Vulkan)) else { return };
    for (form, shuffles) in
        [(KernelForm::Tuned, Shuffles::None), (KernelForm::Split, Shuffles::Indexed)]
    {
        random_programs_agree_with_the_cpu(
            open(&adapter, form, None, |_| ()).unwrap(),
            form,
            shuffles,
        );
    }
    let device = wgpu::Device::open(&adapter, KernelForm::Plain, |_| ()).unwrap();
    random_programs_agree_with_the_cpu(
        Box::new(FromWgsl(device)),
        KernelForm::Plain,
        Shuffles::None,
    );
}

#[test]
fn random_programs_run_as_opencl_with_and_without_builtins() {
    let Some((adapter, _turn)) = software(&Driver::OpenCl { library: "libOpenCL.so.1".into() })
    else {
        return;
    };
    for form in [KernelForm::Tuned, KernelForm::Plain] {
        random_programs_agree_with_the_cpu(
            open(&adapter, form, None, |_| ()).unwrap(),
            form,
            Shuffles::None,
        );
    }
}

#[test]
fn the_wgsl_passes_the_self_tests_on_several_slabs_slices_and_parts() {
    let Some((adapter, _turn)) = software(&Driver::Wgpu(Backend::Vulkan)) else { return };
    for form in KernelForm::ALL {
        let open = |adapter: &Adapter| {
            let device = wgpu::Device::open(adapter, form, |_| ()).unwrap();
            Box::new(FromWgsl(device))
        };
        let shape = plan::shape(
            form,
            NFactor::LITECOIN,
            &adapter,
            LaunchOptions::default(),
            &mut Vec::new(),
        )
        .unwrap();
        let shape = adit_shaders::scrypt::KernelShape { fills_in_parts: true, ..shape };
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

        if !Bitecoin::FORMS.contains(&form) {
            continue;
        }
        let (bitecoin, narrow) =
            (Bitecoin::new(None), Adapter { has_int64: false, ..adapter.clone() });
        let plan =
            bitecoin.plan(&narrow, form, None, LaunchOptions::default(), &mut Vec::new()).unwrap();
        bitecoin.self_test(&mut *bitecoin.open_gpu(open(&narrow), plan).unwrap()).unwrap();
    }
}

/// The gaps do not divide N, and the slices are so short that hashes often end them far apart.
#[test]
fn hashes_at_their_own_pace_are_right_in_each_kind_of_kernel() {
    let opencl = Driver::OpenCl { library: "libOpenCL.so.1".into() };
    for driver in [Driver::Wgpu(Backend::Vulkan), opencl] {
        let Some((adapter, _turn)) = software(&driver) else { continue };
        let tuned = [(3, false), (7, true)]
            .map(|(gap, ahead)| (KernelForm::Tuned, Shuffles::None, gap, ahead));
        let split =
            [(Shuffles::None, 3, true), (Shuffles::Xor, 6, false), (Shuffles::Indexed, 5, false)]
                .map(|(shuffles, gap, ahead)| (KernelForm::Split, shuffles, gap, ahead));
        let kinds = tuned.into_iter().chain(split).filter(|kind| kind.1 <= adapter.shuffles);
        for (form, shuffles, gap, loads_ahead) in kinds {
            let scrypt = Scrypt { nfactor: NFactor::new(64).unwrap() };
            let options = LaunchOptions {
                lookup_gap: NonZeroU32::new(gap),
                thread_concurrency: NonZeroU32::new(70),
                ..LaunchOptions::default()
            };
            let adapter = Adapter { shuffles, ..adapter.clone() };
            let mut plan = scrypt.plan(&adapter, form, None, options, &mut Vec::new()).unwrap();
            (plan.shape.loads_ahead, plan.slice) = (loads_ahead, 9);
            let gpu = open(&adapter, form, None, |_| ()).unwrap();
            scrypt.self_test(&mut GpuScrypt::new(gpu, plan).unwrap()).unwrap();
        }
    }
}

#[test]
fn a_scan_that_would_overrun_the_buffers_is_refused() {
    let Some((adapter, _turn)) = software(&Driver::Wgpu(Backend::Vulkan)) else { return };
    let (nfactor, options) = (NFactor::LITECOIN, LaunchOptions::default());
    let shape =
        plan::shape(KernelForm::Plain, nfactor, &adapter, options, &mut Vec::new()).unwrap();
    let plan = Plan::new(shape, &adapter, options, &mut Vec::new()).unwrap();
    let gpu = open(&adapter, KernelForm::Plain, None, |_| ()).unwrap();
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
        for &form in Bitecoin::FORMS {
            let plan = bitecoin.plan(&adapter, form, None, options, &mut Vec::new()).unwrap();
            check(
                &mut *bitecoin.open_gpu(open(&adapter, form, None, |_| ()).unwrap(), plan).unwrap(),
            );
        }
    }
}
