//! scrypt's part in `bench`, `compare` and `kernels export`.

use crate::algorithm::{BINARY_KEY, Scrypt};
use crate::diagnosis::{self, Diagnosis};
use crate::plan::{self, Plan};
use crate::{cases, suite};
use adit_common::fault::Fault;
use adit_engine::binary::Binary;
use adit_engine::inspect::{Difference, Inspectable, Traffic};
use adit_engine::options::LaunchOptions;
use adit_engine::scan::Pipeline;
use adit_engine::suite::Suite;
use adit_engine::variant::{Processor, Running, Variant};
use adit_gpu::Adapter;
use adit_shaders::KernelForm;
use adit_shaders::scrypt::KernelShape;
use std::num::NonZeroU32;
use std::time::Duration;

impl Inspectable for Scrypt {
    const RATE: &str = "hashes_per_second";
    const ROTATES: bool = true;
    type Shape = KernelShape;
    type FailingInput = Diagnosis;

    fn measure(
        &self,
        scanner: &mut Self::Open,
        time: Duration,
        wants_more: &mut dyn FnMut(f64) -> bool,
    ) -> Result<f64, Fault> {
        Pipeline::new(&self.scalar(), scanner).measure(time, wants_more)
    }

    /// A hash reads N blocks, and writes those that its lookup gap keeps.
    fn traffic(&self, running: &mut Running<Self>) -> Option<Traffic> {
        let (n, gap) =
            (self.nfactor.n(), running.plan.map_or(1, |plan| plan.shape.lookup_gap.get()));
        // A scratchpad may be too small to copy anything in.
        let copy_bandwidth = running.open.copy_bandwidth().filter(|&copy| copy > 0.0)?;
        Some(Traffic { copy_bandwidth, bytes_per_hash: 128.0 * f64::from(n + n.div_ceil(gap)) })
    }

    /// A lookup gap makes a kernel of its own, in which each hash goes at its own pace.
    fn options_to_compare(Variant { processor, options, .. }: &Variant) -> Vec<LaunchOptions> {
        let can_have_gap = matches!(processor, Processor::Gpu(adapter, form) if adapter.has_compiler && *form != KernelForm::Plain);
        let with_gap = LaunchOptions { lookup_gap: NonZeroU32::new(2), ..*options };
        let more = (can_have_gap && options.lookup_gap.is_none()).then_some(with_gap);
        [*options].into_iter().chain(more).collect()
    }

    fn compare(
        &self,
        scanner: &mut Self::Open,
        seed: u64,
    ) -> Result<Result<usize, Difference<Diagnosis>>, Fault> {
        let cases = cases::all(seed, scanner.batch(), &self.scalar());
        Ok(match diagnosis::first(self.scalar(), scanner, &cases)? {
            Some(diagnosis) => Err(Difference {
                text: diagnosis.to_string(),
                json: diagnosis.json(),
                input: diagnosis,
            }),
            None => Ok(cases.iter().map(|scan| scan.show.len()).sum()),
        })
    }

    fn shape_of(plan: Plan) -> KernelShape {
        plan.shape
    }

    fn shape_for(
        &self,
        adapter: &Adapter,
        form: KernelForm,
        options: LaunchOptions,
        notices: &mut Vec<String>,
    ) -> Result<KernelShape, Fault> {
        plan::shape(form, self.nfactor, adapter, options, notices)
    }

    fn suite(shape: KernelShape, speed_bytes: Option<u64>) -> Suite {
        suite::for_export(shape, speed_bytes)
    }

    fn reproducer(plan: Plan, diagnosis: &Diagnosis) -> Suite {
        suite::for_report(plan, diagnosis)
    }

    fn describe_in(plan: Plan, binary: &mut Binary) {
        binary.set_shape(BINARY_KEY, plan.shape);
    }
}
