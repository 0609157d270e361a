// Shows the miner's latest answer.

import { draw } from "./chart.js";
import { find, rateText, rateUnit, setEnabled, setText } from "./elements.js";
import { showLimits } from "./forms.js";
import { showDevices, showPools } from "./lists.js";
import { hasToken } from "./miner.js";

/** @typedef {import("./miner.js").Status} Status */

const HOUR = 3600;
const FIVE_MINUTES = 300;
/** @type {Record<string, string>} */
const TONES = { mining: "good", resting: "good", paused: "warm", waiting: "warm", failed: "bad" };
/** @type {Record<string, string>} */
const TOOLS = { demo: "The demo", compare: "The comparison", bench: "The measurement" };

/** @type {?Status} */
let latest = null;
/** @type {?number} The seconds that the charts show, once the user has chosen. */
let chosenSpan = null;
/** Where the page itself has last scrolled the log to. */
let logTop = 0;

/** @param {import("./miner.js").Answer} answer */
export function show(answer) {
  find("#lost").hidden = answer !== "lost";
  document.body.classList.toggle("is-lost", answer === "lost");
  if (answer === "lost") {
    showSentence("The miner does not answer.", "bad");
    document.title = "adit: no answer";
    return;
  }
  latest = answer === "locked" ? null : answer;
  find("#rig").hidden = find("#controls").hidden = !latest;
  find("#locked").hidden = Boolean(latest && latest.may_control);
  const lack = hasToken() ? "The token is wrong, or is from before adit was started again" : "This page has no token";
  setText(find("#locked-title"), latest ? `${lack}, so you can only watch` : lack);
  if (!latest) {
    showSentence("This miner shows nothing without its token.", "");
    document.title = "adit";
    return;
  }
  if (latest.is_in_app) fitToApp();
  showState(latest);
  showNumbers(latest);
  showPools(latest);
  showDevices(latest);
  showLimits(latest);
  showReport(latest);
  showSettings(latest);
  showLog(latest.log.join("\n") || "Nothing has happened yet.");
  showCharts();
}

/**
 * @param {string} sentence
 * @param {string} tone
 */
function showSentence(sentence, tone) {
  setText(find("#sentence"), sentence);
  find("#sentence").className = tone;
}

/** On a phone, the first question is whether its GPU works at all. */
function fitToApp() {
  const [rig, devices] = [find("#rig"), find("#devices-section")];
  if (rig.firstChild === devices) return;
  rig.prepend(devices, find("#tools-section"));
  setText(find("#compare"), "Test this phone");
  find("#compare").className = "primary";
  setText(find("#tools-note"), "The test checks each GPU driver against the CPU, and takes a few minutes. Please share its report: it is how adit learns about real phones.");
  find("#share").hidden = false;
}

/** @param {Status} status */
function showState({ version, algorithm, state, sentence, task, is_paused, hashes_per_second, pools, may_control }) {
  const isMining = state === "mining" || state === "resting";
  setText(find("#about"), `${version} · ${algorithm}`);
  showSentence(sentence, TONES[state] || "");
  setText(find("#rate"), rateText(isMining ? hashes_per_second : 0));
  find("#rate").hidden = task !== "mine" && task !== "demo";
  document.title = `adit: ${isMining ? rateText(hashes_per_second) : state}`;
  setText(find("#start"), is_paused ? "Resume" : "Start");
  setEnabled(find("#start"), may_control && pools.length > 0 && (task !== "mine" || is_paused));
  setEnabled(find("#pause"), may_control && task === "mine" && !is_paused);
  setEnabled(find("#stop"), may_control && task !== "idle");
  find("#welcome").hidden = pools.length > 0;
  setEnabled(find("#go-to-pools"), may_control);
  for (const tool of ["#practise", "#demo", "#compare", "#bench"]) {
    setEnabled(find(tool), may_control && (task === "idle" || task === "mine"));
  }
}

/** @param {Status} status */
function showNumbers({ algorithm, is_solo, reward, shares, blocks, waiting_blocks: waiting, celsius, battery }) {
  const playsRounds = algorithm === "bitecoin";
  const texts = {
    "work-title": playsRounds ? "Rounds" : `${is_solo ? "Blocks" : "Shares"} and hashrate`,
    reward: reward ? `They pay ${reward.sentence}.` : "",
    "accepted-name": playsRounds ? "Bids on time" : "Accepted",
    accepted: shares.accepted,
    rejected: shares.rejected,
    "stale-name": playsRounds ? "Late" : "Stale",
    stale: shares.stale,
    "blocks-name": playsRounds ? "Best score" : "Blocks",
    blocks: playsRounds ? shares.best : blocks,
    celsius: celsius === null ? "" : `${celsius.toFixed(0)} °C`,
    "battery-name": battery && battery.is_plugged ? "Plugged in" : "On battery",
    battery: battery ? `${battery.charge_percent.toFixed(0)}%` : "",
  };
  Object.entries(texts).forEach(([id, text]) => setText(find(`#${id}`), String(text)));
  const which = waiting === 1 ? "A block that was found is" : `${waiting} blocks that were found are`;
  setText(find("#waiting-blocks"), waiting ? `${which} saved, and waiting for a node. adit tries to send each block while it mines on that node.` : "");
  find("#waiting-blocks").hidden = !waiting;
  find("#blocks-tile").hidden = is_solo;
  find("#celsius-tile").hidden = celsius === null;
  find("#battery-tile").hidden = !battery;
}

/** @param {number} [span] The seconds to show from now on. */
export function showCharts(span) {
  chosenSpan = span || chosenSpan;
  if (!latest) return;
  const { time: to, history } = latest;
  // On the scale of an hour, a rig that has just started would be a dot.
  const isYoung = history.hour.points.every((point) => point[0] > to - FIVE_MINUTES);
  const seconds = chosenSpan || (isYoung ? FIVE_MINUTES : HOUR);
  find(`#spans [value="${seconds}"]`, document, HTMLInputElement).checked = true;
  const { interval_seconds: interval, points: all } = seconds > HOUR ? history.day : history.hour;
  const from = to - seconds;
  const points = all.filter((point) => point[0] >= from);

  const [unit, scale] = rateUnit(Math.max(0, ...points.map((point) => point[1])));
  setText(find("#rate-title"), `Hashrate, ${unit}`);
  /** @type {[number, number][][]} */
  const [rates, heats] = [[], []];
  for (const [time, rate, celsius] of points) {
    rates.push([time, rate / scale]);
    if (celsius !== null) heats.push([time, celsius]);
  }
  const [rateChart, heatChart] = ["#rate-chart", "#heat-chart"].map((id) => find(id, document, SVGSVGElement));
  draw(rateChart, { name: "Hashrate", unit, points: rates, interval, from, to, startsAtZero: true });
  find("#no-heat").hidden = heats.length > 0;
  heatChart.style.display = heats.length > 0 ? "" : "none";
  if (heats.length > 0) draw(heatChart, { name: "Temperature", unit: "°C", points: heats, interval, from, to, startsAtZero: false });
}

/** @param {Status} status */
function showReport({ report, task }) {
  find("#report-box").hidden = !report;
  if (!report) return;
  const isRunning = task === report.tool;
  const ending = report.has_passed === null ? "was stopped" : report.has_passed ? "has ended well" : "has found a fault";
  setText(find("#verdict"), `${TOOLS[report.tool]} ${isRunning ? "is running" : ending}.`);
  find("#verdict").className = report.has_passed === null ? "" : report.has_passed ? "good" : "bad";
  const box = find("#report", document, HTMLTextAreaElement);
  box.hidden = report.text === "";
  if (box.value !== report.text) {
    box.value = report.text;
    box.scrollTop = box.scrollHeight;
    setText(find("#copied"), "");
  }
  for (const button of ["#copy", "#share"]) setEnabled(find(button), !isRunning && report.text !== "");

  const practice = find("#practice-result");
  const hasPractised = report.tool === "demo" && report.has_passed !== null;
  const result = report.has_passed ? "That worked. Its summary is under Tests." : "That did not work. The reason is under Tests.";
  setText(practice, hasPractised ? result : "");
  practice.className = report.has_passed ? "good" : "bad";
  if (hasPractised && report.has_passed) {
    find("#practise").className = "";
    find("#go-to-pools").className = "primary";
  }
}

/** @param {Status} status */
function showSettings({ config, has_unsaved_changes, is_in_app, may_control }) {
  // The app saves each change at once, so it has to speak of saving only when that has failed.
  find("#settings-section").hidden = is_in_app;
  find("#unsaved").hidden = !has_unsaved_changes || !may_control;
  const where = `They go to ${config}, with their passwords. To mine with them without pressing Start, give adit that file with -c.`;
  setText(find("#config"), config ? where : "There is no one file to save them in.");
  setEnabled(find("#save"), may_control);
  setEnabled(find("#limits button"), may_control);
  if (has_unsaved_changes) setText(find("#saved"), "");
}

/** @param {string} text */
function showLog(text) {
  const [log, selection] = [find("#log"), window.getSelection()];
  // A window that gets narrower also moves the end out of sight, so that alone is no sign of a reader.
  const hasScrolledUp = log.scrollTop < logTop - 8 && log.scrollTop + log.clientHeight < log.scrollHeight - 8;
  // Whoever has scrolled up or selected something is reading, so the lines hold still.
  if (hasScrolledUp || (selection && !selection.isCollapsed && log.contains(selection.anchorNode))) return;
  setText(log, text);
  log.scrollTop = log.scrollHeight;
  logTop = log.scrollTop;
}
