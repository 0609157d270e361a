// Checks each form of the manifest when the button is pressed, and shows how that goes.

import { Runner, fetchText } from "./runner.js";

/**
 * @typedef {import("./runner.js").Form} Form
 * @typedef {import("./runner.js").Mismatch} Mismatch
 * @typedef {{format: number, version: string, language: string, forms: Form[]}} Manifest
 *
 * @typedef {{result: "agrees", hashes: number, speeds: Record<string, number>}
 *   | {result: "mismatch", mismatch: Mismatch} | {result: "error", error: string}} Verdict
 * @typedef {{name: string, kind: ?string, driver: string}} Identity
 */

const FORMAT = 1;
/** The stages whose records are whole hashes. */
const HASH_STAGES = ["final", "steps"];

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {HTMLElement} place
 * @param {string} text
 * @param {"" | "good" | "bad"} [tone]
 */
function show(place, text, tone = "") {
  place.textContent = text;
  place.className = tone;
}

/**
 * @param {unknown} error
 * @returns {string}
 */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @returns {Promise<Manifest>} */
async function loadManifest() {
  const text = await fetchText("manifest.json");
  /** @type {Manifest} */
  let manifest;
  try {
    manifest = JSON.parse(text);
  } catch (error) {
    throw new Error(`manifest.json is damaged: ${messageOf(error)}`, { cause: error });
  }
  if (manifest?.format > FORMAT) throw new Error("manifest.json comes from a later adit than this page.");
  if (manifest?.language !== "webgpu" || !(manifest.forms?.length > 0)) {
    throw new Error("manifest.json lists no kernels for WebGPU. Export them again with --format webgpu.");
  }
  const isWhole = (/** @type {Form} */ form) => form?.algorithm && [form.kernels, form.buffers, form.cases].every(Array.isArray);
  if (!Array.isArray(manifest.forms) || !manifest.forms.every(isWhole)) {
    throw new Error("manifest.json is damaged: a form lacks its name, kernels, buffers or cases.");
  }
  return manifest;
}

/** @returns {Promise<GPUAdapter>} */
async function findAdapter() {
  if (!window.isSecureContext) throw new Error("A browser offers WebGPU only to a page from 127.0.0.1 or from an HTTPS host.");
  if (!navigator.gpu) throw new Error("This browser has no WebGPU. Try a current Chrome, Edge, Firefox or Safari.");
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("This browser knows WebGPU, but offers no GPU for it. WebGPU may be turned off, or blocked for this driver.");
  return adapter;
}

/**
 * @param {GPUAdapter} [adapter]
 * @returns {Identity}
 */
function identify(adapter) {
  const info = adapter?.info;
  const name = info?.description || [info?.vendor, info?.architecture, info?.device].filter(Boolean).join(" ");
  return {
    name: name || (adapter ? "a GPU that the browser does not name" : "no GPU"),
    kind: info?.isFallbackAdapter ? "software" : null,
    driver: navigator.userAgent,
  };
}

/**
 * Runs every stage of `form`, and then measures it.
 * @param {GPUDevice} device
 * @param {Form} form
 * @param {(doing: string) => void} tell
 * @returns {Promise<Verdict>}
 */
async function examine(device, form, tell) {
  const runner = new Runner(device, form);
  for (const kernel of form.kernels) {
    tell(`compiling ${kernel.name}`);
    await runner.compile(kernel);
  }
  const stages = form.cases.flatMap((each) => each.stages);
  if (stages.length === 0) throw new Error("The manifest has no test case for it.");
  for (const stage of stages) {
    tell(`checking ${stage.name}`);
    const mismatch = await runner.run(stage);
    if (mismatch) return { result: "mismatch", mismatch };
  }
  const hashes = stages.filter(({ name }) => HASH_STAGES.includes(name)).reduce((sum, stage) => sum + stage.expected[0].records.length, 0);
  if (!form.speed) return { result: "agrees", hashes, speeds: {} };
  tell("measuring its speed");
  const { rate, mismatch } = await runner.measure(form.speed);
  return mismatch ? { result: "mismatch", mismatch } : { result: "agrees", hashes, speeds: { [form.speed.rate]: rate } };
}

/**
 * Each form gets a device of its own, with the default limits, so that a lost one spoils no other.
 * @param {GPUAdapter} adapter
 * @param {Form} form
 * @param {(doing: string) => void} tell
 * @returns {Promise<Verdict>}
 */
async function check(adapter, form, tell) {
  const device = await adapter.requestDevice();
  device.pushErrorScope("out-of-memory");
  device.pushErrorScope("validation");
  /** @type {Promise<Verdict>} */
  const lost = device.lost.then(({ message }) => ({
    result: "error",
    error: `The device was lost, as after a crash or a reset of the GPU's driver. ${message}`.trim(),
  }));
  const examined = examine(device, form, tell).then(async (verdict) => {
    // A refused command leaves wrong results, which are not the kernel's fault.
    const refusal = (await device.popErrorScope()) ?? (await device.popErrorScope());
    if (refusal) throw new Error(`The browser refused the work: ${refusal.message}`);
    return verdict;
  });
  try {
    return await Promise.race([lost, examined]);
  } catch (error) {
    // A call may fail a moment before the loss that caused it is reported.
    const verdict = await Promise.race([lost, new Promise((resolve) => setTimeout(resolve, 200))]);
    return verdict ?? { result: "error", error: messageOf(error) };
  } finally {
    device.destroy();
  }
}

/**
 * @param {string} key
 * @param {number} rate
 * @returns {string}
 */
function speedText(key, rate) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(rate) / 3)));
  const unit = key === "hashes_per_second" ? "H/s" : "step/s";
  return `${(rate / 1000 ** power).toPrecision(4)} ${["", "k", "M", "G"][power]}${unit}`;
}

/**
 * @param {string} title
 * @param {Verdict} verdict
 */
function addRow(title, verdict) {
  const row = element("rows").appendChild(document.createElement("tr"));
  const [name, result, speed] = ["th", "td", "td"].map((tag) => row.appendChild(document.createElement(tag)));
  show(name, title);
  if (verdict.result === "agrees") {
    show(result, "agrees", "good");
    show(speed, Object.entries(verdict.speeds).map(([key, rate]) => speedText(key, rate)).join(", "));
    return;
  }
  const failure = element("failures").appendChild(document.createElement("li"));
  if (verdict.result === "error") {
    show(result, "could not run", "bad");
    show(failure, `${title}: ${verdict.error}`);
    return;
  }
  const { stage, buffer, record } = verdict.mismatch;
  show(result, `differs in ${stage}`, "bad");
  show(failure, `${title}: the first stage that differs is ${stage}. Record ${record} of the buffer ${buffer} is wrong, and the JSON has both values.`);
}

/**
 * One result, as `adit compare --json` gives it.
 * @param {Form} form
 * @param {Identity} identity
 * @param {Verdict} verdict
 * @returns {{result: string} & Record<string, unknown>}
 */
function toResult({ algorithm, form, lookup_gap }, identity, verdict) {
  const outcome = verdict.result === "agrees" ? { result: verdict.result, hashes: verdict.hashes, ...verdict.speeds } : verdict;
  return { device: null, ...identity, algorithm, backend: "webgpu", form, lookup_gap, ...outcome };
}

/**
 * Offers the results as a file, and gives them to `adit compare --browser` if that serves the page.
 * @param {Manifest} manifest
 * @param {object[]} results
 * @returns {Promise<string>} A sentence on whether they were sent.
 */
async function offer({ version }, results) {
  const date = new Date().toISOString().replace(/\.\d+/, "");
  const json = JSON.stringify({ format: FORMAT, version, date, system: navigator.platform, seed: null, results }, null, 2);
  element("json").textContent = json;
  element("download").setAttribute("href", `data:application/json,${encodeURIComponent(json)}`);
  element("offer").hidden = false;
  const { sendTo } = document.documentElement.dataset;
  if (!sendTo) return "";
  const response = await fetch(sendTo, { method: "POST", body: json }).catch(() => null);
  return response?.ok ? " adit has the results, so you can close this page." : " adit is no longer waiting for these results.";
}

async function checkAll() {
  const manifest = await loadManifest();
  const progress = Object.assign(element("progress"), { hidden: false, value: 0, max: manifest.forms.length });
  const results = [];
  let lackOfGpu = "";
  for (const form of manifest.forms) {
    const title = `${form.algorithm} ${form.form}`;
    const tell = (/** @type {string} */ doing) => show(element("status"), `${results.length + 1} of ${progress.max}, ${title}: ${doing}`);
    tell("opening the GPU");
    const adapter = await findAdapter().catch((error) => void (lackOfGpu = messageOf(error)));
    /** @type {Verdict} */
    let verdict = { result: "error", error: lackOfGpu };
    if (adapter) {
      show(element("adapter"), `On ${identify(adapter).name}`);
      element("results").hidden = false;
      verdict = await check(adapter, form, tell).catch((error) => ({ result: "error", error: `The GPU could not be opened: ${messageOf(error)}` }));
    }
    addRow(title, verdict);
    progress.value = results.push(toResult(form, identify(adapter), verdict));
  }
  const failed = results.filter(({ result }) => result !== "agrees").length;
  const summary = failed > 0 ? `${failed} of ${results.length} forms failed.` : "Every form agrees with the CPU.";
  show(element("status"), (lackOfGpu || summary) + (await offer(manifest, results)), failed > 0 ? "bad" : "good");
}

const start = /** @type {HTMLButtonElement} */ (element("start"));
start.addEventListener("click", async () => {
  start.disabled = true;
  for (const id of ["rows", "failures"]) element(id).replaceChildren();
  for (const id of ["results", "offer"]) element(id).hidden = true;
  await checkAll().catch((error) => show(element("status"), messageOf(error), "bad"));
  element("progress").hidden = true;
  start.disabled = false;
});
start.disabled = false;
show(element("status"), "");
