// The page of `--web` in headless Chromium, against the real executable. `tests/browser/run` runs this.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { ADIT, newPage, photograph, scratch } from "./helpers.js";
import { Pool } from "./pool.js";

/** Far beyond what anything takes. It only turns a hang into a failure. */
const PATIENCE = 300_000;
const SMALL = ["--backend", "cpu", "-t", "1", "--no-tune"];

function write(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), text);
  }
}

/** `home` is also the root under which the miner looks for sensors. */
async function start(t, home, flags, port = 0) {
  const env = { PATH: process.env.PATH, HOME: home, ADIT_SYSTEM_ROOT: home };
  const adit = spawn(ADIT, ["--web", String(port), ...flags], { env, cwd: home });
  const closed = once(adit, "close");
  const kill = () => (adit.kill("SIGKILL"), closed);
  t.after(kill);
  let log = "";
  const link = await new Promise((resolve, reject) => {
    adit.stderr.on("data", (text) => {
      const found = (log += text).match(/Serving the page on (\S+)\s/);
      if (found) resolve(found[1]);
    });
    closed.then(() => reject(new Error(log)));
  });
  return { link, origin: new URL(link).origin, port: new URL(link).port, input: adit.stdin, kill };
}

/** The test fails if a script does, if the content policy blocks anything, or if another host is asked. */
async function open(t, url) {
  const page = await newPage(t);
  const faults = [];
  page.setDefaultTimeout(PATIENCE);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()));
  t.after(() => assert.deepEqual(faults, []));
  await page.goto(url);
  return {
    page,
    shows: (selector, hasText) => page.locator(selector, { hasText }).first().waitFor(),
    press: (name) => page.getByRole("button", { name, exact: true }).click(),
  };
}

test("a newcomer goes from the practice pool to a pool of their own, by keyboard", async (t) => {
  const [home, pool] = [scratch(t), await Pool.start(t)];
  const { page, shows, press } = await open(t, (await start(t, home, SMALL)).link);
  await shows("#sentence", "there is no pool yet");
  assert.doesNotMatch(page.url(), /token/);
  assert.equal((await page.innerText("main")).match(/will cost you more/g).length, 1);
  await shows("#devices", "CPU");
  await photograph(page, "rig-first-use");

  await press("Try the practice pool");
  await shows("#sentence", "Mining on the practice pool.");
  await photograph(page, "rig-practice");
  await shows("#practice-result", "That worked");
  assert.match(await page.inputValue("#report"), /\d+ accepted, 0 rejected/);
  await press("Copy the report");
  await shows("#copied", "It is copied");

  await press("Add your own pool");
  const { keyboard } = page;
  await keyboard.type("127.0.0.1");
  for (const text of ["worker", "hunter22"]) {
    await keyboard.press("Tab");
    await keyboard.type(text);
  }
  await keyboard.press("Enter");
  await shows("#new-pool label:has([name=url][aria-invalid]:focus) + .error", "port");
  const typed = await page.locator("#new-pool input").evaluateAll((fields) => fields.map((field) => field.value));
  assert.deepEqual(typed, ["127.0.0.1", "worker", "hunter22", ""]);
  await photograph(page, "rig-mistake");
  await keyboard.press("End");
  await keyboard.type(`:${pool.address.split(":")[1]}\n`);
  await shows("#start:focus", "Start");
  assert.deepEqual(pool.logins, []);

  await keyboard.press("Enter");
  await shows("#sentence", `Mining on ${pool.address}.`);
  await shows("#accepted", /[1-9]/);
  assert.deepEqual(pool.logins, [["worker", "hunter22"]]);
  assert.doesNotMatch(await page.content(), /hunter22/);
  await press("Pause");
  await shows("#sentence", "Paused, because you paused it.");
  await press("Resume");
  await shows("#sentence", "Mining on");
  await press("Save them");
  await page.locator("#unsaved").waitFor({ state: "hidden" });
  await press("Stop");
  await shows("#sentence", "Not mining until you press Start.");
  assert.equal(JSON.parse(fs.readFileSync(path.join(home, ".config/adit/adit.conf"))).pools[0].user, "worker");
});

test("the page follows a failover, and changes the pools and the limits", async (t) => {
  const [home, first, second] = [scratch(t), await Pool.start(t), await Pool.start(t)];
  write(home, {
    "sys/class/thermal/thermal_zone0/type": "cpu-0",
    "sys/class/thermal/thermal_zone0/temp": "61000",
    "sys/class/power_supply/BAT0/type": "Battery",
    "sys/class/power_supply/BAT0/capacity": "83",
    "sys/class/power_supply/BAT0/status": "Charging",
  });
  const pools = [first, second].flatMap(({ address }) => ["-o", `worker:hunter22@${address}`]);
  const { page, shows, press } = await open(t, (await start(t, home, [...SMALL, ...pools])).link);
  await shows("#sentence", `Mining on ${first.address}.`);
  await shows("#battery", "83%");
  await shows("#celsius", "61 °C");
  await shows("#heat-chart text", /^6\d$/);
  await shows("#rate-chart text", /^\d\d:\d\d$/);
  await photograph(page, "rig-mining");

  first.close();
  await shows("#sentence", `Mining on ${second.address}, because the first pool is down.`);
  await shows("#pools li:first-child .state", "down");
  await photograph(page, "rig-failover");
  await press(`Move up: stratum+tcp://${second.address}`);
  await shows("#sentence", `Mining on ${second.address}.`);
  await press(`Edit: stratum+tcp://${second.address}`);
  await page.fill("#pools [name=user]", "other");
  await press("Change the pool");
  await shows("#pools li:first-child .facts", /other · [1-9]\d* accepted/);
  assert.deepEqual(second.logins.at(-1), ["other", "hunter22"]);
  page.once("dialog", (dialog) => dialog.accept());
  await press(`Remove: stratum+tcp://${first.address}`);
  await page.locator("#pools > li:nth-child(2)").waitFor({ state: "detached" });

  await page.fill("[name=temp_cutoff]", "hot");
  await press("Set the limits");
  await page.locator("label:has([name=temp_cutoff][aria-invalid]) + .error").waitFor();
  await page.fill("[name=temp_cutoff]", "55");
  await press("Set the limits");
  await shows("#sentence", "Paused, because it is too hot.");
  // The log has gone on through each change of the window's width.
  await shows("#log", "The limits were changed");
  await photograph(page, "rig-hot");
});

test("a hostile pool's name and words stay text", async (t) => {
  const hostile = `<img/src=x/onerror=alert(1)>"'</pre><b>${"W".repeat(150)}`;
  const [pool, refusing] = [await Pool.start(t), await Pool.start(t)];
  refusing.refusal = hostile;
  const flags = [pool, refusing].flatMap(({ address }) => ["-o", address, "-u", hostile, "-p", "hunter22"]);
  const { link } = await start(t, scratch(t), [...SMALL, ...flags, "-o", hostile, "-u", "worker"]);
  const { page, shows } = await open(t, link);
  await shows("#sentence", `Mining on ${pool.address}.`);
  pool.tell("client.show_message", [`news ${hostile}`]);
  await shows("#log", `news ${hostile}`);
  await shows("#pools li:nth-child(1) .facts", hostile);
  await shows("#pools li:nth-child(2) .problem", "<img/src=x/onerror=alert(1)>");
  await shows("#pools li:nth-child(3) .url", "<img/src=x/onerror=alert(1)>");
  assert.equal(await page.locator("img, b").count(), 0);
  await photograph(page, "rig-hostile");
});

test("with a wrong token the page only watches, and after a restart it finds the miner again", async (t) => {
  const [home, pool] = [scratch(t), await Pool.start(t)];
  const flags = [...SMALL, "-o", `worker:x@${pool.address}`];
  const adit = await start(t, home, flags);
  const { page, shows, press } = await open(t, `${adit.origin}/#token=wrong`);
  await shows("#locked-title", /The token is wrong.*you can only watch/);
  await shows("#sentence", "Mining on");
  assert.ok(await page.isDisabled("#stop"));
  await page.fill("[name=token]", "wrong again");
  await press("Unlock");
  await shows("#token-form .error", "not the miner's token");
  await photograph(page, "rig-wrong-token");
  await page.fill("[name=token]", adit.link);
  await press("Unlock");
  await press("Add a pool");
  await page.fill("#new-pool [name=url]", "half typed");

  await adit.kill();
  await shows("#lost", "has lost the miner");
  await photograph(page, "rig-lost");
  const again = await start(t, home, flags, adit.port);
  await shows("#locked-title", "from before adit was started again");
  await shows("#sentence", "Mining on");
  assert.ok(await page.isHidden("#lost"));
  await page.goto(again.link);
  await press("Stop");
  await shows("#sentence", "Not mining");
  assert.equal(await page.inputValue("#new-pool [name=url]"), "half typed");
});

test("in the app the page needs the token, and leads with a test of the phone", async (t) => {
  const home = scratch(t);
  write(home, { "system/build.prop": "" });
  const adit = await start(t, home, ["--app", ...SMALL, "--isa", "scalar"]);
  const reports = setInterval(() => adit.input.write("phone 83 true 31 0 true\n"), 1000);
  adit.input.on("error", () => {}).on("close", () => clearInterval(reports));
  const { page, shows, press } = await open(t, adit.origin);
  await shows("#sentence", "shows nothing without its token");
  assert.ok(await page.isHidden("#rig"));
  await photograph(page, "rig-locked");

  await page.goto(adit.link);
  await page.evaluate(() => (window.aditApp = { share: (text) => (window.shared = text) }));
  await shows("#rig > :first-child", "CPU");
  await photograph(page, "rig-app");
  await press("Test this phone");
  await shows("#verdict", "The comparison has ended well.");
  await press("Share the report");
  assert.match(await page.evaluate(() => window.shared), /scalar.*agree/);
});
