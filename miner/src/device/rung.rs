//! One way to run a device.

use super::{Algorithm, Device, Settings};
use crate::cpu::Isa;
use crate::fault::Fault;
use crate::gpu::Route;
use crate::gpu::binary::Binary;
use crate::gpu::plan::Wishes;
use crate::worker::Worker;
use adit_shaders::Form;
use std::fmt;

#[derive(Clone, Debug)]
pub struct Rung {
    pub way: Way,
    pub wishes: Wishes,
}

#[derive(Clone, Debug)]
pub enum Way {
    Cpu(Isa),
    Gpu(Box<Route>, Form),
}

/// A device that is open on some rung.
pub struct Running<A: Algorithm> {
    pub open: Box<A::Open>,
    pub rung: Rung,
    /// How a GPU is set up.
    pub plan: Option<A::Plan>,
    /// The same for people, for a GPU or the CPU.
    pub setup: String,
}

impl<A: Algorithm> Running<A> {
    /// The rung and the setup, such as `cpu avx2, 1 thread, interleave 3`.
    pub fn name(&self) -> String {
        format!("{}, {}", self.rung, self.setup)
    }
}

impl Rung {
    /// Every way to run `device` that the settings allow, best first.
    pub fn all(device: &Device, settings: &Settings) -> Vec<Self> {
        let forms = |route: &Route| {
            let mut route = Box::new(route.clone());
            if settings.phone_limits {
                route.hold_to_phone_limits();
            }
            route.forms().map(|form| Way::Gpu(route.clone(), form))
        };
        let sets = Isa::available().into_iter().filter(|_| device.is_cpu()).map(Way::Cpu);
        let ways = device.routes.iter().flat_map(forms).chain(sets);
        let mut rungs: Vec<_> =
            ways.map(|way| Self { way, wishes: settings.wishes_for(device.number) }).collect();
        let is_wanted = |rung: &Self| Some(rung.form()) == settings.form;
        if rungs.iter().any(is_wanted) {
            rungs.retain(is_wanted);
        }
        rungs
    }

    pub fn backend(&self) -> String {
        match &self.way {
            Way::Cpu(_) => "cpu".into(),
            Way::Gpu(route, _) => route.api().to_string(),
        }
    }

    /// The kernel form or the instruction set.
    pub fn form(&self) -> String {
        match &self.way {
            Way::Cpu(isa) => isa.to_string(),
            Way::Gpu(_, form) => form.to_string(),
        }
    }

    /// Opens the device and has it pass `prove`. A GPU that refuses memory or a worksize is tried
    /// again with less.
    pub fn start<A: Algorithm, T>(
        &self,
        settings: &Settings,
        notify: &dyn Fn(&str),
        prove: &dyn Fn(&mut A::Open) -> Result<T, Fault>,
    ) -> Result<(Running<A>, T), Fault> {
        let proven = |mut open: Box<A::Open>, plan, setup| {
            let proof = prove(&mut *open)?;
            Ok((Running { open, rung: self.clone(), plan, setup }, proof))
        };
        let (mut route, form) = match &self.way {
            &Way::Cpu(isa) => {
                let (open, setup) = A::on_cpu(isa, self.wishes, settings)?;
                return proven(open, None, setup);
            }
            Way::Gpu(route, form) => (Route::clone(route), *form),
        };

        let mut binary =
            (!route.has_compiler).then(|| stored(&route, form, settings)).transpose()?;
        let (mut wishes, mut refusal, mut told) = (self.wishes, None, Vec::new());
        loop {
            let compiled_in = "it has no compiler, so it runs the kernel binary, with that one's worksize and lookup gap";
            let mut notices = Vec::from_iter(binary.as_ref().map(|_| compiled_in.to_owned()));
            let plan =
                A::plan(&route, form, settings.nfactor, binary.as_ref(), wishes, &mut notices)
                    .map_err(|fault| refusal.take().unwrap_or(fault))?;
            notices
                .iter()
                .filter(|notice| !told.contains(*notice))
                .for_each(|notice| notify(notice));
            told = notices;

            let programs = binary.as_ref().map(|binary| binary.programs.clone());
            let remote = Worker::spawn(&settings.supervision)
                .and_then(|worker| A::on_gpu(worker, route.clone(), plan, programs));
            let fault = match remote.and_then(|remote| proven(remote, Some(plan), plan.to_string()))
            {
                Err(fault @ Fault::Memory(_)) => {
                    wishes.bytes = Some(A::bytes(plan) / 2);
                    fault
                }
                Err(fault @ Fault::Worksize(limit))
                    if binary.is_none() && limit < route.limits.worksize =>
                {
                    route.limits.worksize = limit;
                    fault
                }
                // Some drivers claim a compiler until they are asked to use it.
                Err(Fault::NoCompiler(_)) if binary.is_none() => {
                    binary = Some(stored(&route, form, settings)?);
                    continue;
                }
                result => return result,
            };
            notify(&format!("with {plan}, {fault}; trying less"));
            refusal = Some(fault);
        }
    }
}

/// Such as `vulkan tuned` or `cpu avx2`.
impl fmt::Display for Rung {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.backend(), self.form())
    }
}

fn stored(route: &Route, form: Form, settings: &Settings) -> Result<Binary, Fault> {
    let folder = settings.kernel_path.as_ref().ok_or("no kernel binary was given".to_owned());
    folder
        .and_then(|folder| Binary::find(folder, route, form, settings.nfactor))
        .map_err(Fault::NoCompiler)
}
