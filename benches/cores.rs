//! The scalar hash, which checks every share, and the tracer, which runs at every start.
//! `adit bench` measures the devices.

use adit_shaders::scrypt::Shape;
use adit_shaders::{Dialect, Form};
use adit_shared::scrypt::{self, NFactor};
use adit_shared::{Direct, Four};
use criterion::{Criterion, criterion_group, criterion_main};
use std::hint::black_box;
use std::num::{NonZeroU32, Wrapping};

fn scalar(criterion: &mut Criterion) {
    let header = [Wrapping(0x9e37_79b9); 20];
    let v = &mut vec![[Four([Wrapping(0); 4]); 8]; NFactor::LITECOIN.n() as usize][..];
    let (block, password) = scrypt::expand(Direct, &header, &header);
    criterion
        .bench_function("expand", |bencher| {
            bencher.iter(|| scrypt::expand(Direct, black_box(&header), black_box(&header)))
        })
        .bench_function("ro_mix", |bencher| {
            bencher.iter(|| scrypt::ro_mix(Direct, NFactor::LITECOIN, v, black_box(block)))
        })
        .bench_function("finish", |bencher| {
            bencher.iter(|| scrypt::finish(Direct, black_box(block), black_box(password)))
        });
}

fn tracer(criterion: &mut Criterion) {
    let shape = Shape {
        fills_in_parts: false,
        form: Form::Tuned,
        worksize: 64,
        lookup_gap: NonZeroU32::MIN,
        nfactor: NFactor::LITECOIN,
    };
    let kernels = shape.kernels();
    criterion
        .bench_function("trace", |bencher| bencher.iter(|| black_box(shape).kernels()))
        .bench_function("write SPIR-V", |bencher| {
            bencher.iter(|| kernels.each_ref().map(|kernel| kernel.spirv(false)))
        })
        .bench_function("write OpenCL C", |bencher| {
            bencher.iter(|| kernels.each_ref().map(|kernel| kernel.opencl(Dialect::Standard)));
        });
}

criterion_group!(benches, scalar, tracer);
criterion_main!(benches);
