//! An open OpenCL device.
//!
//! Each command list has an in-order queue, and ends by copying its reads into a staging buffer. The host
//! reads that buffer through one more queue, so it never waits for work that was submitted later,
//! and the driver never holds a pointer to host memory.

use super::api::{self, check};
use super::api::{Calls, Handle, create, info};
use super::listing::{self, Address};
use crate::adapter::{Adapter, Driver};
use crate::interface::{BufferId, CommandList, Gpu, KernelId, Launch, Progress};
use crate::program::Program;
use crate::program::Programs;
use crate::source::{Code, Source};
use adit_common::fault::Fault;
use adit_shaders::{Dialect, Kernel, KernelForm};
use std::collections::VecDeque;
use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};
use std::time::Duration;

/// NVIDIA's driver waits by spinning on a core, so this waits by asking and sleeping.
const POLL: Duration = Duration::from_micros(500);

/// Every handle in here came from `calls`, and stays alive until it is taken out.
pub struct Device {
    calls: Calls,
    device: Handle,
    context: Handle,
    dialect: Dialect,
    build_options: &'static CStr,
    stored: Option<Programs>,
    progress: Progress,
    /// Each kernel, and its worksize.
    kernels: Vec<(Handle, usize)>,
    programs: Vec<Handle>,
    buffers: Vec<Handle>,
    reader: Handle,
    queues: Vec<Handle>,
    pending: VecDeque<Vec<Readback>>,
    spare_staging: Vec<Staging>,
}

// SAFETY: OpenCL 1.1 lets any thread use an object, and nothing else has these handles.
unsafe impl Send for Device {}

impl Drop for Device {
    /// Waits for the queued work, and frees the device's memory. Errors are of no use by now.
    fn drop(&mut self) {
        let Some(cleanup) = self.calls.cleanup else { return };
        let queues =
            || self.queues.iter().chain([&self.reader]).copied().filter(|queue| !queue.is_null());
        let readbacks = || self.pending.iter().flatten();
        let staging = readbacks().map(|readback| &readback.staging).chain(&self.spare_staging);
        let buffers = self.buffers.iter().copied().chain(staging.map(|staging| staging.buffer));
        // SAFETY: each handle is alive, is of the kind that its call takes, and is not used again.
        unsafe {
            queues().for_each(|queue| _ = (cleanup.finish)(queue));
            readbacks().for_each(|readback| _ = (self.calls.clReleaseEvent)(readback.copied));
            self.kernels.iter().for_each(|&(kernel, _)| _ = (cleanup.release_kernel)(kernel));
            self.programs.iter().for_each(|&program| _ = (cleanup.release_program)(program));
            buffers.for_each(|buffer| _ = (self.calls.clReleaseMemObject)(buffer));
            queues().for_each(|queue| _ = (cleanup.release_queue)(queue));
            (cleanup.release_context)(self.context);
        }
    }
}

/// Compilers take OpenCL C 1.2 unless they are told otherwise, and declare no subgroup functions for it.
fn build_options(adapter: &Adapter, form: KernelForm) -> &'static CStr {
    if form != KernelForm::Split || adapter.shuffles.is_none() || adapter.dialect == Dialect::Ptx {
        c""
    } else if adapter.driver_version.contains(", OpenCL 2.") {
        c"-cl-std=CL2.0"
    } else {
        c"-cl-std=CL3.0"
    }
}

struct Staging {
    buffer: Handle,
    bytes: usize,
}

/// What one command list of a submission reads.
struct Readback {
    staging: Staging,
    bytes: usize,
    copied: Handle,
}

impl Device {
    pub fn open(
        adapter: &Adapter,
        form: KernelForm,
        stored: Option<Programs>,
        progress: Progress,
    ) -> Result<Self, Fault> {
        let Driver::OpenCl { library } = &adapter.driver else {
            return Err(Fault::Driver(format!("{} is not OpenCL", adapter.backend())));
        };
        let calls = super::library::load(library, progress)?;
        let Address { platform, device } =
            adapter.find(listing::devices(&calls, library, progress)?)?;
        progress("calling clCreateContext");
        let properties = [api::CONTEXT_PLATFORM, platform as isize, 0];
        // SAFETY: the properties end with 0, there is one device, and there is no callback.
        let context = create("clCreateContext", |status| unsafe {
            (calls.clCreateContext)(properties.as_ptr(), 1, &device, null_mut(), null_mut(), status)
        })?;
        let mut opened = Self {
            calls,
            device,
            context,
            dialect: adapter.dialect_of(form),
            build_options: build_options(adapter, form),
            stored,
            progress,
            kernels: Vec::new(),
            programs: Vec::new(),
            buffers: Vec::new(),
            reader: null_mut(),
            queues: Vec::new(),
            pending: VecDeque::new(),
            spare_staging: Vec::new(),
        };
        opened.reader = opened.queue()?;
        Ok(opened)
    }

    /// The driver's binary of `kernel`.
    pub fn compile(&self, kernel: &Kernel) -> Result<Program, Fault> {
        let (program, get) = (self.program(&self.source_of(kernel)?)?, self.calls.clGetProgramInfo);
        (self.progress)("calling clGetProgramInfo");
        // SAFETY: `info` passes a buffer of the size that it states.
        let sizes = info("clGetProgramInfo", |room, value, size| unsafe {
            get(program, api::PROGRAM_BINARY_SIZES, room, value, size)
        })?;
        let mut binary = vec![0_u8; sizes.value()];
        let mut pointers = [binary.as_mut_ptr()];
        // SAFETY: the program has one device, and its one pointer leads to as many bytes as it asked.
        check("clGetProgramInfo", unsafe {
            get(
                program,
                api::PROGRAM_BINARIES,
                size_of_val(&pointers),
                pointers.as_mut_ptr().cast(),
                null_mut(),
            )
        })?;
        Ok(Program(binary))
    }

    fn queue(&self) -> Result<Handle, Fault> {
        // SAFETY: the device belongs to the context.
        create("clCreateCommandQueue", |status| unsafe {
            (self.calls.clCreateCommandQueue)(self.context, self.device, 0, status)
        })
    }

    fn buffer(&self, bytes: usize) -> Result<Handle, Fault> {
        // SAFETY: no host memory is passed.
        create("clCreateBuffer", |status| unsafe {
            (self.calls.clCreateBuffer)(
                self.context,
                api::MEM_READ_WRITE,
                bytes,
                null_mut(),
                status,
            )
        })
    }

    /// `kernel` as this device takes it: from the stored binary if there is one, or else as OpenCL C.
    fn source_of(&self, kernel: &Kernel) -> Result<Source, Fault> {
        let name = kernel.name();
        let missing = || Fault::Driver(format!("the kernel binary lacks {name}"));
        let code = match &self.stored {
            Some(programs) => Code::OpenClBinary(programs.get(name).ok_or_else(missing)?.clone()),
            None => Code::OpenCl(kernel.opencl(self.dialect)),
        };
        let (buffers, arguments) = (kernel.buffer_count() as u32, kernel.argument_count() as u32);
        Ok(Source { name: name.into(), worksize: kernel.worksize(), buffers, arguments, code })
    }

    fn program(&self, Source { name, code, .. }: &Source) -> Result<Handle, Fault> {
        let calls = &self.calls;
        (self.progress)(&format!("compiling {name} in clBuildProgram"));
        let program = match code {
            Code::OpenClBinary(Program(bytes)) => {
                // SAFETY: there is one device and one binary, of the stated length.
                create("clCreateProgramWithBinary", |status| unsafe {
                    (calls.clCreateProgramWithBinary)(
                        self.context,
                        1,
                        &self.device,
                        &bytes.len(),
                        &bytes.as_ptr(),
                        null_mut(),
                        status,
                    )
                })?
            }
            // A length of 0 would stand for a string that ends with a zero byte.
            Code::OpenCl(text) if !text.is_empty() => {
                // SAFETY: there is one string, of the stated length.
                create("clCreateProgramWithSource", |status| unsafe {
                    (calls.clCreateProgramWithSource)(
                        self.context,
                        1,
                        &text.as_ptr(),
                        &text.len(),
                        status,
                    )
                })?
            }
            _ => return Err(Fault::Driver(format!("{name} has no OpenCL code"))),
        };
        let options = self.build_options.as_ptr();
        // SAFETY: there is one device, the options are a C string, and there is no callback.
        let status = unsafe {
            (calls.clBuildProgram)(program, 1, &self.device, options, null_mut(), null_mut())
        };
        match check("clBuildProgram", status) {
            Ok(()) => Ok(program),
            Err(fault) if status == api::COMPILER_NOT_AVAILABLE => {
                Err(Fault::NoCompiler(fault.to_string()))
            }
            Err(fault) => {
                // SAFETY: `info` passes a buffer of the size that it states.
                let log = info("clGetProgramBuildInfo", |room, value, size| unsafe {
                    (calls.clGetProgramBuildInfo)(
                        program,
                        self.device,
                        api::PROGRAM_BUILD_LOG,
                        room,
                        value,
                        size,
                    )
                });
                let log = log.map(|log| log.text()).unwrap_or_default();
                Err(Fault::Driver(format!("{fault} for {name}. The compiler said: \"{log}\"")))
            }
        }
    }

    /// Queues the launches in steps, one from each command list. Left alone, lists drift apart until one writes
    /// while another reads, which costs an H100 5% of its rate.
    ///
    /// # Safety
    ///
    /// The buffers have to be long enough for the launches.
    unsafe fn launch_in_step(&self, lists: &[CommandList]) -> Result<(), Fault> {
        let steps = lists.iter().map(|list| list.launches.len()).max().unwrap_or(0);
        let mut before = Vec::new();
        for step in 0..steps {
            let (is_awaited, mut ends) = (lists.len() > 1 && step + 1 < steps, Vec::new());
            for (list, &queue) in lists.iter().zip(&self.queues) {
                let Some(launch) = list.launches.get(step) else { continue };
                let mut end = is_awaited.then(null_mut);
                // SAFETY: the caller vouches for the buffers.
                unsafe { self.launch(queue, launch, &before, end.as_mut())? };
                if let Some(end) = end {
                    ends.push(end);
                    // SAFETY: it takes only the queue. Another one may wait only for flushed work.
                    check("clFlush", unsafe { (self.calls.clFlush)(queue) })?;
                }
            }
            for event in std::mem::replace(&mut before, ends) {
                // SAFETY: this was the event's only handle, and the driver keeps it while it is awaited.
                check("clReleaseEvent", unsafe { (self.calls.clReleaseEvent)(event) })?;
            }
        }
        Ok(())
    }

    /// Queues a launch that waits for the events `after`, and puts the event of its own end in `end`.
    ///
    /// # Safety
    ///
    /// The buffers have to be long enough for the launch.
    unsafe fn launch(
        &self,
        queue: Handle,
        launch: &Launch,
        after: &[Handle],
        end: Option<&mut Handle>,
    ) -> Result<(), Fault> {
        let (kernel, worksize) = self.kernels[launch.kernel.0];
        let buffers = launch
            .buffers
            .iter()
            .map(|id| (size_of::<Handle>(), (&raw const self.buffers[id.0]).cast()));
        let words = launch.arguments.iter().map(|word| (4, std::ptr::from_ref(word).cast()));
        for (index, (size, value)) in (0..).zip(buffers.chain(words)) {
            // SAFETY: the value has that size, and the driver copies it before it returns.
            check("clSetKernelArg", unsafe {
                (self.calls.clSetKernelArg)(kernel, index, size, value)
            })?;
        }
        let threads = launch.workgroups as usize * worksize;
        // SAFETY: there is one dimension, the list of events has its stated length, and the caller
        // vouches for the buffers.
        check("clEnqueueNDRangeKernel", unsafe {
            (self.calls.clEnqueueNDRangeKernel)(
                queue,
                kernel,
                1,
                null(),
                &threads,
                &worksize,
                after.len() as u32,
                if after.is_empty() { null() } else { after.as_ptr() },
                end.map_or(null_mut(), std::ptr::from_mut),
            )
        })
    }

    fn staging(&mut self, bytes: usize) -> Result<Staging, Fault> {
        match self.spare_staging.pop() {
            Some(spare) if spare.bytes >= bytes => return Ok(spare),
            // SAFETY: nothing uses a spare buffer, and this was its only handle.
            Some(small) => check("clReleaseMemObject", unsafe {
                (self.calls.clReleaseMemObject)(small.buffer)
            })?,
            None => {}
        }
        Ok(Staging { buffer: self.buffer(bytes)?, bytes })
    }

    fn copy_reads(&mut self, queue: Handle, list: &CommandList) -> Result<Readback, Fault> {
        let bytes = list.bytes_read() as usize;
        let (staging, mut filled, mut copied) = (self.staging(bytes)?, 0, null_mut());
        for (buffer, start, length) in list.copies() {
            let (from, start, length) = (self.buffers[buffer.0], start as usize, length as usize);
            let event = if filled + length == bytes { &raw mut copied } else { null_mut() };
            // SAFETY: the driver checks both ranges, and waits for no event.
            check("clEnqueueCopyBuffer", unsafe {
                (self.calls.clEnqueueCopyBuffer)(
                    queue,
                    from,
                    staging.buffer,
                    start,
                    filled,
                    length,
                    0,
                    null(),
                    event,
                )
            })?;
            filled += length;
        }
        Ok(Readback { staging, bytes, copied })
    }

    fn wait(&self, event: Handle) -> Result<(), Fault> {
        loop {
            let mut state = 0_i32;
            // SAFETY: the answer is one `cl_int`.
            check("clGetEventInfo", unsafe {
                (self.calls.clGetEventInfo)(
                    event,
                    api::EVENT_COMMAND_EXECUTION_STATUS,
                    4,
                    (&raw mut state).cast(),
                    null_mut(),
                )
            })?;
            if state <= api::COMPLETE {
                return check("the launch", state);
            }
            std::thread::sleep(POLL);
        }
    }
}

impl Gpu for Device {
    fn build(&mut self, kernel: &Kernel) -> Result<KernelId, Fault> {
        self.build_source(&self.source_of(kernel)?)
    }

    fn build_source(&mut self, source: &Source) -> Result<KernelId, Fault> {
        let (calls, program) = (&self.calls, self.program(source)?);
        self.programs.push(program);
        let name = CString::new(&*source.name).expect("a kernel's name is an identifier");
        // SAFETY: the name is a C string.
        let handle = create("clCreateKernel", |status| unsafe {
            (calls.clCreateKernel)(program, name.as_ptr(), status)
        })?;
        // SAFETY: `info` passes a buffer of the size that it states.
        let limit: usize = info("clGetKernelWorkGroupInfo", |room, value, size| unsafe {
            (calls.clGetKernelWorkGroupInfo)(
                handle,
                self.device,
                api::KERNEL_WORK_GROUP_SIZE,
                room,
                value,
                size,
            )
        })?
        .value();
        self.kernels.push((handle, source.worksize as usize));
        if limit < source.worksize as usize {
            return Err(Fault::Worksize(limit as u32));
        }

        Ok(KernelId(self.kernels.len() - 1))
    }

    fn allocate(&mut self, words: u64) -> Result<BufferId, Fault> {
        (self.progress)("calling clCreateBuffer");
        self.buffers.push(self.buffer(4 * words as usize)?);
        Ok(BufferId(self.buffers.len() - 1))
    }

    fn free_buffers(&mut self) -> Result<(), Fault> {
        (self.progress)("calling clReleaseMemObject");
        let release = |buffer| {
            // SAFETY: each handle is taken out as it is released.
            check("clReleaseMemObject", unsafe { (self.calls.clReleaseMemObject)(buffer) })
        };
        self.buffers.drain(..).try_for_each(release)
    }

    unsafe fn submit(&mut self, lists: &[CommandList]) -> Result<(), Fault> {
        while self.queues.len() < lists.len() {
            self.queues.push(self.queue()?);
        }
        for (list, &queue) in lists.iter().zip(&self.queues) {
            for (buffer, bytes) in list.uploads() {
                let (write, buffer) = (self.calls.clEnqueueWriteBuffer, self.buffers[buffer.0]);
                // SAFETY: the write blocks until the driver has taken the bytes.
                check("clEnqueueWriteBuffer", unsafe {
                    write(queue, buffer, 1, 0, bytes.len(), bytes.as_ptr(), 0, null(), null_mut())
                })?;
            }
        }
        // SAFETY: the caller vouches for the buffers.
        unsafe { self.launch_in_step(lists)? };
        let mut readbacks = Vec::new();
        for (list, queue) in lists.iter().zip(self.queues.clone()) {
            if list.bytes_read() > 0 {
                readbacks.push(self.copy_reads(queue, list)?);
            }
            // SAFETY: it takes only the queue.
            check("clFlush", unsafe { (self.calls.clFlush)(queue) })?;
        }
        self.pending.push_back(readbacks);
        Ok(())
    }

    fn collect(&mut self) -> Result<Vec<u32>, Fault> {
        let mut words = Vec::new();
        for Readback { staging, bytes, copied } in
            self.pending.pop_front().expect("work was submitted")
        {
            self.wait(copied)?;
            let mut read = vec![0_u32; bytes / 4];
            // Asking for an event's status is no synchronisation point. Only the wait list makes the
            // copy visible to the reader's queue.
            // SAFETY: the read blocks until it is done, `read` has room for it, and there is one event.
            check("clEnqueueReadBuffer", unsafe {
                (self.calls.clEnqueueReadBuffer)(
                    self.reader,
                    staging.buffer,
                    1,
                    0,
                    bytes,
                    read.as_mut_ptr().cast(),
                    1,
                    &copied,
                    null_mut(),
                )
            })?;
            // SAFETY: this was the event's only handle.
            check("clReleaseEvent", unsafe { (self.calls.clReleaseEvent)(copied) })?;
            words.append(&mut read);
            self.spare_staging.push(staging);
        }
        Ok(words)
    }
}
