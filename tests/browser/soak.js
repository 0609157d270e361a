// Measures what an open page costs: `node tests/browser/soak.js ADIT [MINUTES]`, on an idle Linux machine
// on which `tests/browser/run` has run. One miner has the page open in Chromium, and another has no page.
// They take turns, so that a machine whose speed drifts treats both alike, until the first has had MINUTES.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { Pool } from "./pool.js";

const [WATCHED_TURN_SECONDS, BARE_TURN_SECONDS] = [6, 2];
const [program, minutes = 15] = process.argv.slice(2);
const cleanUps = [];
const pool = await Pool.start({ after: (cleanUp) => cleanUps.push(cleanUp) });

/** A miner that is ready, and is stopped until its turn. */
async function start(flags) {
  const child = spawn(program, ["-o", `worker:x@${pool.address}`, "--backend", "cpu", "-t", "1", "--no-tune", ...flags]);
  const miner = { child, log: "", summary: "", ids: [child.pid], milliseconds: 0 };
  child.stdout.on("data", (text) => (miner.summary += text));
  await new Promise((resolve) => child.stderr.on("data", (text) => (miner.log += text).includes("self-test") && resolve()));
  child.stderr.removeAllListeners("data").resume();
  child.kill("SIGSTOP");
  return miner;
}

async function takeTurn(miner, during) {
  const began = performance.now();
  miner.ids.forEach((id) => process.kill(id, "SIGCONT"));
  await during();
  miner.ids.forEach((id) => process.kill(id, "SIGSTOP"));
  miner.milliseconds += performance.now() - began;
}

const server = await chromium.launchServer({ executablePath: "/usr/bin/chromium" });
const page = await (await chromium.connect(server.wsEndpoint())).newPage();
const tools = await page.context().newCDPSession(page);
const [bare, watched] = [await start([]), await start(["--web", "0"])];
// The browser's whole process group takes its turns with its miner.
watched.ids.push(-server.process().pid);
await takeTurn(watched, () => page.goto(watched.log.match(/Serving the page on (\S+)/)[1]));

const residentKiB = ({ child }) => Number(fs.readFileSync(`/proc/${child.pid}/status`, "utf8").match(/VmRSS:\s+(\d+)/)[1]);
for (let minute = 1; minute <= minutes; minute++) {
  for (let turn = 0; turn < 60 / WATCHED_TURN_SECONDS; turn++) {
    await takeTurn(bare, () => sleep(1000 * BARE_TURN_SECONDS));
    await takeTurn(watched, () => sleep(1000 * WATCHED_TURN_SECONDS));
  }
  await takeTurn(watched, async () => {
    await tools.send("HeapProfiler.collectGarbage");
    const [{ usedSize }, { nodes }] = [await tools.send("Runtime.getHeapUsage"), await tools.send("Memory.getDOMCounters")];
    const miners = `the miner has ${residentKiB(watched)} KiB with the page and ${residentKiB(bare)} KiB without`;
    console.log(`minute ${minute}: ${miners}; the page has ${usedSize >> 10} KiB and ${nodes} nodes`);
  });
}

const rates = [];
for (const miner of [bare, watched]) {
  miner.child.kill("SIGTERM");
  miner.ids.forEach((id) => process.kill(id, "SIGCONT"));
  await once(miner.child, "close");
  rates.push((1000 * miner.summary.match(/(\d+) hashes/)[1]) / miner.milliseconds);
}
console.log(`${rates[1].toFixed(0)} H/s with the page and ${rates[0].toFixed(0)} without: ${(100 * (rates[1] / rates[0] - 1)).toFixed(2)}%`);
await server.kill();
cleanUps.forEach((cleanUp) => cleanUp());
