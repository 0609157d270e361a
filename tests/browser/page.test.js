// The exported WebGPU page and `compare --browser`, in headless Chromium. `tests/browser/run` runs this.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import test from "node:test";
import { ADIT, newPage, photograph, scratch } from "./helpers.js";

/** Far beyond what anything takes. It only turns a hang into a failure. */
const PATIENCE = 900_000;
const SMALL = ["--scrypt", "--form", "plain", "--nfactor", "6"];

/** Exports the page, and serves it as any static host would. */
async function host(t, flags) {
  const folder = scratch(t);
  execFileSync(ADIT, ["kernels", "export", "--format", "webgpu", "--out", folder, ...flags]);
  const types = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript" };
  const server = http.createServer((request, response) => {
    const name = path.basename(request.url) || "index.html";
    fs.readFile(path.join(folder, name), (error, contents) => {
      response.writeHead(error ? 404 : 200, { "Content-Type": types[path.extname(name)] ?? "text/plain" }).end(contents);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const edit = (name, change) => fs.writeFileSync(path.join(folder, name), change(fs.readFileSync(path.join(folder, name), "utf8")));
  return { folder, edit, url: `http://127.0.0.1:${server.address().port}/` };
}

/** `prepare` runs in the page before its own scripts. */
async function open(t, url, prepare = () => {}) {
  const page = await newPage(t, ["--enable-unsafe-webgpu"]);
  const [requests, errors] = [[], []];
  page.setDefaultTimeout(PATIENCE);
  page.on("request", (request) => requests.push(`${request.method()} ${request.url().replace(url, "")}`));
  page.on("pageerror", (error) => errors.push(error));
  await page.addInitScript(prepare);
  await page.goto(url, { waitUntil: "networkidle" });
  const press = async () => {
    await page.click("#start");
    await page.waitForSelector("#start:enabled");
    assert.deepEqual(errors, []);
    return page.innerText("main");
  };
  return { page, requests, press };
}

test("compare --browser adds a row for every form, and each agrees", async (t) => {
  const env = { ...process.env, HOME: scratch(t) };
  const adit = spawn(ADIT, ["compare", "--browser", "--backend", "cpu", "--isa", "scalar", "--json"], { env });
  t.after(() => adit.kill());
  const closed = once(adit, "close");
  let [out, log] = ["", ""];
  adit.stdout.on("data", (text) => (out += text));
  const url = await new Promise((resolve, reject) => {
    adit.stderr.on("data", (text) => (log += text).match(/Open (\S+) /) && resolve(log.match(/Open (\S+) /)[1]));
    closed.then(() => reject(new Error(log)));
  });
  const { page, press } = await open(t, url);
  assert.match(await press(), /Every form agrees with the CPU\. adit has the results/);
  assert.match(await page.innerText("#adapter"), /swiftshader/i);
  await photograph(page, "agrees");

  assert.deepEqual(await closed, [0, null], log);
  const rows = JSON.parse(out).results.filter(({ backend }) => backend === "webgpu");
  assert.deepEqual(
    rows.map(({ algorithm, form, result }) => `${algorithm} ${form} ${result}`),
    ["scrypt tuned agrees", "scrypt split agrees", "scrypt plain agrees", "bitecoin tuned agrees", "bitecoin plain agrees"],
  );
  for (const row of rows) assert.ok((row.hashes_per_second ?? row.steps_per_second) > 0 && row.driver.includes("Chrome"));
});

test("the page waits for its button, fetches only its own files, and offers a baseline", async (t) => {
  const { url, folder } = await host(t, SMALL);
  const { page, requests, press } = await open(t, url, () => {
    const { requestAdapter } = navigator.gpu;
    window.adapters = 0;
    navigator.gpu.requestAdapter = (options) => (window.adapters++, requestAdapter.call(navigator.gpu, options));
  });
  assert.deepEqual([...requests].sort(), ["GET ", "GET page.css", "GET page.js", "GET runner.js"]);
  assert.equal(await page.evaluate(() => window.adapters), 0);
  await photograph(page, "idle");

  assert.match(await press(), /Every form agrees with the CPU\.\n/);
  const files = fs.readdirSync(folder).map((name) => `GET ${name.replace("index.html", "")}`);
  assert.deepEqual(requests.sort(), files.sort());

  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
  const flags = ["--backend", "cpu", "--isa", "scalar", "--baseline", await download.path()];
  const said = execFileSync(ADIT, ["compare", ...SMALL, ...flags], { env: { ...process.env, HOME: folder }, stdio: "pipe" });
  assert.match(String(said), /not checked +webgpu on .*swiftshader/i);
});

test("the page names the stage of a changed operator, a compile error and a damaged manifest", async (t) => {
  const { url, edit } = await host(t, SMALL);
  const { page, press } = await open(t, url);
  edit("scrypt_mix-plain.wgsl", (text) => text.replace(" ^ ", " | "));
  assert.match(await press(), /1 of 1 forms failed[^]*the first stage that differs is mix\./);
  assert.equal(JSON.parse(await page.textContent("#json")).results[0].mismatch.stage, "mix");
  await photograph(page, "differs");

  edit("scrypt_fill-plain.wgsl", (text) => `<b>${text}`);
  assert.match(await press(), /scrypt_fill-plain.wgsl does not compile\. Line 1: /);
  edit("manifest.json", (text) => text.replace("scrypt_expand-plain.wgsl", "../<b>x.wgsl"));
  assert.match(await press(), /"..\/<b>x.wgsl", which is not in the page's folder/);
  edit("manifest.json", (text) => text.replace('"cases"', '"vases"'));
  assert.match(await press(), /manifest.json is damaged: a form lacks/);
  edit("manifest.json", (text) => text.replace('"format": 1', '"format": 2'));
  assert.match(await press(), /comes from a later adit/);
  edit("manifest.json", (text) => text.slice(0, 100));
  assert.match(await press(), /manifest.json is damaged/);
});

test("the page says when there is no WebGPU, no GPU, or the device is lost", async (t) => {
  const { url } = await host(t, SMALL);
  const loseDevice = () => {
    const { createCommandEncoder } = window.GPUDevice.prototype;
    window.GPUDevice.prototype.createCommandEncoder = function () {
      this.destroy();
      return createCommandEncoder.call(this);
    };
  };
  for (const [prepare, words] of [
    [() => delete Navigator.prototype.gpu, /This browser has no WebGPU/],
    [() => (navigator.gpu.requestAdapter = async () => null), /offers no GPU/],
    [loseDevice, /The device was lost/],
  ]) {
    const { press } = await open(t, url, prepare);
    assert.match(await press(), words);
  }
});
