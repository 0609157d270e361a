// The lists of pools, devices and drivers, with the controls in their rows.

import { copyOf, find, onPress, rateText, rowsFor, setEnabled, setText } from "./elements.js";
import { fitPoolForm, poolForm } from "./forms.js";
import { actAndTell } from "./miner.js";

/**
 * @typedef {import("./miner.js").Pool} Pool
 * @typedef {import("./miner.js").Status} Status
 */

/** @type {Record<string, string>} */
const TONES = { mining: "good", ready: "good", down: "bad", failed: "bad", paused: "warm", starting: "warm", connecting: "warm" };
/** @type {Record<string, string>} */
const KINDS = { cpu: "CPU", software: "GPU in software", discrete: "GPU", integrated: "integrated GPU" };

/** @type {Status} */
let latest;
let wantsNewPool = false;

/**
 * @param {HTMLElement} row
 * @param {string} state
 */
function showState(row, state) {
  const element = find(".state", row);
  setText(element, state);
  element.className = `state ${TONES[state] || "note"}`;
}

/** @param {(string | false | null)[]} parts */
function joined(parts) {
  return parts.filter(Boolean).join(" · ");
}

/**
 * @param {?import("./miner.js").Shares} counts
 * @param {?number} difficulty
 */
function progress(counts, difficulty) {
  const needed = difficulty !== null && `difficulty ${Number(difficulty.toPrecision(3))}`;
  return [counts && `${counts.accepted} accepted, ${counts.rejected} rejected`, needed];
}

/** @param {import("./miner.js").AuxChain[]} chains */
function showAuxChains(chains) {
  rowsFor(find("#aux-chains"), chains.map((_, place) => place), () => copyOf("#aux-row")).forEach((row, place) => {
    const { url, chain_id, difficulty, problem, blocks, reward } = chains[place];
    setText(find(".url", row), url);
    showState(row, problem ? "down" : chain_id === null ? "connecting" : "ready");
    const name = `merge-mined chain${chain_id === null ? "" : ` ${chain_id}`}`;
    setText(find(".facts", row), joined([name, ...progress(blocks, difficulty), reward && reward.sentence]));
    setText(find(".problem", row), problem || "");
  });
}

/** @param {number} id */
function poolRow(id) {
  const row = copyOf("#pool-row");
  const [editor, error] = [find(".editor", row), find("#pools-error")];
  const place = () => latest.pools.findIndex((pool) => pool.id === id);
  onPress(find(".up", row), () => actAndTell({ action: "move_pool", id, place: place() - 1 }, error));
  onPress(find(".down", row), () => actAndTell({ action: "move_pool", id, place: place() + 1 }, error));
  onPress(find(".remove", row), async () => {
    if (!confirm(`Remove ${latest.pools[place()].url} and its password?`)) return;
    if (await actAndTell({ action: "remove_pool", id }, error)) find("#pools-title").focus();
  });
  onPress(find(".edit", row), () => {
    if (!editor.firstChild) {
      const form = poolForm(latest.pools[place()], () => {
        form.remove();
        find(".edit", row).focus();
      });
      fitPoolForm(editor.appendChild(form), latest);
    }
    find("input", editor).focus();
  });
  return row;
}

/** The form for a new pool is open while there is none, and when the user has asked for it. */
function showNewPoolForm() {
  const holder = find("#new-pool");
  if (!holder.firstChild) {
    const form = poolForm(null, (hasAdded) => {
      form.remove();
      wantsNewPool = false;
      showNewPoolForm();
      find(hasAdded && latest.task === "idle" ? "#start" : "#add-pool").focus();
    });
    holder.append(form);
  }
  const isOpen = latest.may_control && (wantsNewPool || latest.pools.length === 0);
  holder.hidden = !isOpen;
  find("#add-pool").hidden = isOpen;
  setEnabled(find("#add-pool"), latest.may_control);
  fitPoolForm(find("form", holder), latest);
}

export function openNewPoolForm() {
  wantsNewPool = true;
  showNewPoolForm();
  find("#pools-title").scrollIntoView();
  find("#new-pool input").focus();
}

/** @param {Status} status */
export function showPools(status) {
  latest = status;
  const { pools, may_control } = status;
  const isExchange = status.algorithm === "bitecoin";
  setText(find("#pools-title"), `${isExchange ? "Exchanges" : status.is_solo ? "Nodes" : "Pools"}${pools.length > 1 ? ", by priority" : ""}`);
  rowsFor(find("#pools"), pools.map((pool) => pool.id), poolRow).forEach((row, place) => {
    const { url, user, payout, state, problem, difficulty, shares } = pools[place];
    setText(find(".url", row), url);
    showState(row, state === "mining" && status.state !== "mining" ? "ready" : state);
    setText(find(".facts", row), joined([payout ? `pays ${payout}` : user, ...progress(shares, difficulty)]));
    setText(find(".problem", row), problem || "");
    const isPossible = { edit: true, remove: true, up: place > 0, down: place < pools.length - 1 };
    for (const [name, isEnabled] of Object.entries(isPossible)) {
      const button = find(`.${name}`, row);
      setEnabled(button, may_control && isEnabled);
      button.hidden = pools.length === 1 && !isEnabled;
      button.setAttribute("aria-label", `${button.textContent}: ${url}`);
    }
  });
  showAuxChains(status.aux_chains);
  showNewPoolForm();
}

/** @param {number} number */
function deviceRow(number) {
  const row = copyOf("#device-row");
  const box = find("input", row, HTMLInputElement);
  box.addEventListener("change", () => actAndTell({ action: "set_device", number, is_on: box.checked }, find("#devices-error")));
  return row;
}

/** @param {Status} status */
export function showDevices({ devices, drivers, may_control }) {
  find("#no-devices").hidden = devices.length > 0;
  rowsFor(find("#devices"), devices.map((device) => device.number), deviceRow).forEach((row, place) => {
    const device = devices[place];
    Object.assign(find("input", row), { checked: device.is_on, disabled: !may_control });
    setText(find(".name", row), device.name);
    const isMining = device.hashes_per_second > 0 && device.state === "ready";
    showState(row, isMining ? "mining" : device.state);
    const facts = [
      isMining && rateText(device.hashes_per_second),
      device.celsius !== null && `${device.celsius.toFixed(0)} °C`,
      device.watts !== null && `${device.watts.toFixed(0)} W`,
      device.wrong_results > 0 && `${device.wrong_results} wrong results`,
    ];
    setText(find(".facts", row), joined(facts));
    const how = device.detail || joined(device.backends.map(({ backend, driver }) => `${backend} ${driver}`));
    setText(find(".detail", row), joined([`Device ${device.number}, ${KINDS[device.kind] || "GPU"}`, how]));
  });
  rowsFor(find("#drivers"), drivers.map((_, place) => place), () => document.createElement("li")).forEach((row, place) => {
    const { backend, library, devices: count, error, remarks } = drivers[place];
    const result = error || (count === 1 ? "1 device" : `${count} devices`);
    setText(row, [`${backend}${library ? ` (${library})` : ""}: ${result}`, ...remarks].join(". "));
    row.className = error ? "warm" : "";
  });
}
