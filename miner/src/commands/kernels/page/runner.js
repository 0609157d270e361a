// Runs one form of a manifest on a WebGPU device. It knows no hash: all that it does is in the manifest.

/**
 * @typedef {object} Region
 * @property {string} buffer
 * @property {number} offset
 * @property {number} stride
 * @property {string[]} records
 * @property {boolean} [any_order]
 * @property {[number, number]} [swappable_words]
 *
 * @typedef {{kernel: string, buffers: string[], arguments: number[], workgroups: number}} Launch
 * @typedef {{name: string, inputs: Region[], launches: Launch[], expected: Region[]}} Stage
 * @typedef {{name: string, file: string, buffers: string[], arguments: string[]}} Kernel
 * @typedef {{rate: string, work_per_workgroup: number, max_workgroups: number, stage: Stage}} Speed
 *
 * @typedef {object} Form
 * @property {string} algorithm
 * @property {string} form
 * @property {?number} lookup_gap
 * @property {Kernel[]} kernels
 * @property {{name: string, bytes: number}[]} buffers
 * @property {{name: string, stages: Stage[]}[]} cases
 * @property {Speed} [speed]
 *
 * @typedef {{stage: string, buffer: string, record: number, expected: {output: string}, actual: {output: string}}} Mismatch
 */

/** Launches grow only while each takes less than this, which is far below any watchdog's limit. */
const SHORT_LAUNCH_MS = 40;
const MEASURE_FOR_MS = 500;
const SLOWEST_WAIT_MS = 110;
const MAX_FILE_BYTES = 64 << 20;
/** A word has this many hex digits. */
const WORD_DIGITS = 8;

/**
 * Fetches a file that lies beside the page.
 * @param {string} name
 * @returns {Promise<string>}
 */
export async function fetchText(name) {
  if (!/^\w[\w.-]*$/.test(name)) throw new Error(`The manifest names "${name}", which is not in the page's folder.`);
  const response = await fetch(name, { cache: "no-store" }).catch(() => null);
  if (!response?.ok) throw new Error(`${name} could not be loaded from the page's folder.`);
  const tooLarge = new Error(`${name} is over the limit of 64 MiB.`);
  if (Number(response.headers.get("Content-Length")) > MAX_FILE_BYTES) throw tooLarge;
  const text = await response.text();
  if (text.length > MAX_FILE_BYTES) throw tooLarge;
  return text;
}

export class Runner {
  /**
   * @param {GPUDevice} device
   * @param {Form} form
   */
  constructor(device, form) {
    this.device = device;
    /** @type {Map<string, GPUComputePipeline>} */
    this.pipelines = new Map();
    const limit = device.limits.maxStorageBufferBindingSize;
    const tooLarge = form.buffers.find((buffer) => buffer.bytes > limit);
    if (tooLarge) throw new Error(`The buffer ${tooLarge.name} has ${tooLarge.bytes} bytes, and the device allows ${limit}.`);
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    this.buffers = new Map(form.buffers.map(({ name, bytes }) => [name, device.createBuffer({ size: bytes, usage })]));
    this.uniform = device.createBuffer({ size: 256, usage: GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST });
  }

  /** @param {Kernel} kernel */
  async compile(kernel) {
    const module = this.device.createShaderModule({ code: await fetchText(kernel.file) });
    const error = (await module.getCompilationInfo()).messages.find((message) => message.type === "error");
    if (error) throw new Error(`${kernel.file} does not compile. Line ${error.lineNum}: ${error.message}`);

    /** @type {GPUBufferBindingType[]} */
    const types = kernel.buffers.map(() => "storage");
    if (kernel.arguments.length > 0) types.push("uniform");
    const entries = types.map((type, binding) => ({ binding, visibility: GPUShaderStage.COMPUTE, buffer: { type } }));
    const layout = this.device.createPipelineLayout({ bindGroupLayouts: [this.device.createBindGroupLayout({ entries })] });
    const pipeline = this.device.createComputePipelineAsync({ layout, compute: { module, entryPoint: kernel.name } });
    this.pipelines.set(kernel.name, await pipeline.catch((/** @type {Error} */ refusal) => {
      throw new Error(`${kernel.file} does not compile for this device: ${refusal.message}`);
    }));
  }

  /**
   * @param {Stage} stage
   * @returns {Promise<?Mismatch>}
   */
  async run(stage) {
    for (const input of stage.inputs) {
      const image = new Uint8Array(end(input));
      input.records.forEach((record, index) => image.set(fromHex(record), input.offset + index * input.stride));
      this.device.queue.writeBuffer(named(this.buffers, input.buffer), 0, image);
    }
    for (const launch of stage.launches) this.submit(launch, launch.workgroups);
    return this.check(stage);
  }

  /**
   * Returns the work a second. The results of the last pass are checked too.
   * @param {Speed} speed
   * @returns {Promise<{rate: number, mismatch: ?Mismatch}>}
   */
  async measure({ stage, work_per_workgroup: work, max_workgroups: most }) {
    const time = async (/** @type {number} */ passes, /** @type {number} */ workgroups) => {
      const start = performance.now();
      for (let pass = 0; pass < passes; pass++) stage.launches.forEach((launch) => this.submit(launch, workgroups));
      await this.device.queue.onSubmittedWorkDone();
      return performance.now() - start;
    };
    // Firefox looks for finished work only ten times a second, so even the shortest wait can be long.
    const shortest = Math.min(await time(1, 1), await time(1, 1));
    const brief = (SHORT_LAUNCH_MS * stage.launches.length) / 2;
    let workgroups = 1;
    while (workgroups < most && (await time(1, workgroups)) < brief + Math.min(shortest, SLOWEST_WAIT_MS)) {
      workgroups = Math.min(most, 2 * workgroups);
    }
    let passes = 1;
    let taken = await time(passes, workgroups);
    while (taken < MEASURE_FOR_MS) taken = await time((passes *= 2), workgroups);
    return { rate: (1000 * passes * workgroups * work) / taken, mismatch: await this.check(stage) };
  }

  /**
   * Each launch is a submission of its own, because a watchdog times each submission.
   * @param {Launch} launch
   * @param {number} workgroups
   */
  submit(launch, workgroups) {
    const pipeline = named(this.pipelines, launch.kernel);
    const buffers = launch.buffers.map((name) => named(this.buffers, name));
    if (launch.arguments.length > 0) {
      this.device.queue.writeBuffer(this.uniform, 0, new Uint32Array(launch.arguments));
      buffers.push(this.uniform);
    }
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
    const encoder = this.device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, this.device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(workgroups);
    pass.end();
    this.device.queue.submit([encoder.finish()]);
  }

  /**
   * Returns the first record that is not as `stage` expects.
   * @param {Stage} stage
   * @returns {Promise<?Mismatch>}
   */
  async check(stage) {
    if (stage.expected.length === 0) throw new Error(`The manifest expects nothing of the stage ${stage.name}.`);
    for (const region of stage.expected) {
      const expected = inOneOrder(region, region.records);
      const actual = inOneOrder(region, await this.read(region));
      const record = expected.findIndex((text, index) => text !== actual[index]);
      if (record >= 0) {
        return { stage: stage.name, buffer: region.buffer, record, expected: { output: expected[record] }, actual: { output: actual[record] } };
      }
    }
    return null;
  }

  /**
   * Returns what the device has in the place of each record, in hex.
   * @param {Region} region
   * @returns {Promise<string[]>}
   */
  async read(region) {
    const size = end(region) - region.offset;
    const staging = this.device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    const encoder = this.device.createCommandEncoder();
    encoder.copyBufferToBuffer(named(this.buffers, region.buffer), region.offset, staging, 0, size);
    this.device.queue.submit([encoder.finish()]);
    await staging.mapAsync(GPUMapMode.READ);
    const bytes = staging.getMappedRange();
    const records = region.records.map((record, index) => toHex(new Uint8Array(bytes, index * region.stride, record.length / 2)));
    staging.destroy();
    return records;
  }
}

/**
 * @template T
 * @param {Map<string, T>} things
 * @param {string} name
 * @returns {T}
 */
function named(things, name) {
  const thing = things.get(name);
  if (!thing) throw new Error(`The manifest uses ${name}, and does not declare it.`);
  return thing;
}

/**
 * Where the last record ends.
 * @param {Region} region
 * @returns {number}
 */
function end({ offset, stride, records }) {
  return offset + stride * (records.length - 1) + records[0].length / 2;
}

/**
 * Sorts whatever `region` allows in any order.
 * @param {Region} region
 * @param {string[]} records
 * @returns {string[]}
 */
function inOneOrder({ any_order: anyOrder, swappable_words: swappable }, records) {
  const tidy = records.map((record) => {
    const words = split(record.toLowerCase(), WORD_DIGITS);
    if (swappable) [words[swappable[0]], words[swappable[1]]] = swappable.map((at) => words[at]).sort();
    return words.join("");
  });
  return anyOrder ? tidy.sort() : tidy;
}

/**
 * @param {string} text
 * @param {number} length
 * @returns {string[]}
 */
function split(text, length) {
  return Array.from({ length: text.length / length }, (_, index) => text.slice(index * length, (index + 1) * length));
}

/**
 * @param {string} text
 * @returns {number[]}
 */
function fromHex(text) {
  return split(text, 2).map((digits) => parseInt(digits, 16));
}

/**
 * @param {Uint8Array} bytes
 * @returns {string}
 */
function toHex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
