//! What the engine needs to know of a caller's hash.

use super::cpu::{self, Plain};
use super::gpu::{self, GpuScanner, Plan};
use crate::error::Error;
use crate::header_hash::HeaderHash;
use adit_common::fault::Fault;
use adit_common::text;
use adit_cpu::Isa;
use adit_engine::algorithm::Algorithm;
use adit_engine::binary::Binary;
use adit_engine::context::DeviceContext;
use adit_engine::options::LaunchOptions;
use adit_engine::scan::check::{self, KnownAnswer};
use adit_engine::scan::{self, Reference, Scanner};
use adit_engine::settings::Settings;
use adit_gpu::{Adapter, Gpu};
use adit_protocol::pow::{Digest, Header};
use adit_shaders::KernelForm;
use std::collections::HashSet;
use std::marker::PhantomData;
use std::time::Duration;

pub struct Custom<H>(PhantomData<fn() -> H>);

impl<H: HeaderHash> Custom<H> {
    pub fn new() -> Self {
        Self(PhantomData)
    }

    /// Finds the mistakes in a hash that would otherwise be blamed on a device, or show on only some.
    pub fn check() -> Result<(), Error> {
        let (KnownAnswer { header, digest: expected, .. }, plain) =
            (Self::known_answer(), Plain::<H>::new());
        let digest = plain.digest(header);
        if digest != expected {
            return Err(Error::InvalidHash(format!(
                "for its known answer, the hash gives the bytes {digest}, and not {expected}"
            )));
        }
        let tops: HashSet<_> =
            (0..64).map(|offset| plain.digest(header.advanced(offset)).top()).collect();
        if tops.len() < 32 {
            return Err(Error::InvalidHash(
                "the last word of the hash hardly depends on the nonce, which is header[19]".into(),
            ));
        }
        gpu::check_traceable::<H>();
        Ok(())
    }

    fn known_answer() -> KnownAnswer {
        let (header, digest) = H::known_answer();
        KnownAnswer {
            name: "the header of the known answer",
            header: Header(header),
            digest: Digest::from_bytes(digest),
        }
    }
}

impl<H> Clone for Custom<H> {
    fn clone(&self) -> Self {
        Self(PhantomData)
    }
}

impl<H: HeaderHash> Algorithm for Custom<H> {
    const NAME: &'static str = "custom";
    type Open = dyn Scanner;
    type Plan = Plan;

    fn open_cpu(
        &self,
        isa: Isa,
        _: LaunchOptions,
        settings: &Settings,
    ) -> Result<(Box<dyn Scanner>, String), Fault> {
        let threads =
            cpu::spawn::<H>(isa, settings).map_err(|error| Fault::Driver(error.to_string()))?;
        let setup = text::counted(threads.count(), "thread");
        Ok((Box::new(threads), setup))
    }

    fn plan(
        &self,
        adapter: &Adapter,
        form: KernelForm,
        _: Option<&Binary>,
        options: LaunchOptions,
        _: &mut Vec<String>,
    ) -> Result<Plan, Fault> {
        Plan::new(adapter, form, options)
    }

    fn bytes(plan: Plan) -> u64 {
        plan.bytes()
    }

    fn open_gpu(&self, gpu: Box<dyn Gpu>, plan: Plan) -> Result<Box<dyn Scanner>, Fault> {
        Ok(Box::new(GpuScanner::new::<H>(gpu, plan)?))
    }

    fn self_test(&self, scanner: &mut Self::Open) -> Result<(), Fault> {
        check::self_test(&Plain::<H>::new(), scanner, &Self::known_answer())
    }

    fn mine(
        &self,
        scanner: &mut Self::Open,
        context: &DeviceContext,
        time: Duration,
    ) -> Result<f64, Fault> {
        scan::mine(&Plain::<H>::new(), context, scanner, time)
    }
}
