// The forms. A mistake is explained beside its field, and what was typed stays as it is.

import { copyOf, find, onPress, setText } from "./elements.js";
import { act } from "./miner.js";

/**
 * @typedef {import("./miner.js").Mistake} Mistake
 * @typedef {import("./miner.js").Pool} Pool
 * @typedef {import("./miner.js").Status} Status
 */

const LIMIT_FIELDS = /** @type {const} */ (["temp_target", "temp_cutoff", "min_charge"]);

let mistakesShown = 0;
/** The miner's limits do not overwrite those that are being typed. */
let areLimitsEdited = false;

/**
 * @param {ParentNode} form
 * @param {string} name
 */
function input(form, name) {
  return find(`[name=${name}]`, form, HTMLInputElement);
}

/**
 * @param {HTMLElement} form
 * @param {?Mistake} mistake
 */
function explain(form, mistake) {
  Array.from(form.querySelectorAll(".error")).forEach((error) => error.remove());
  Array.from(form.querySelectorAll("input")).forEach((field) => {
    field.removeAttribute("aria-invalid");
    field.removeAttribute("aria-describedby");
  });
  if (!mistake) return;
  const error = Object.assign(document.createElement("p"), { className: "error", id: `mistake-${++mistakesShown}` });
  error.setAttribute("role", "alert");
  error.textContent = mistake.error;
  const field = mistake.field ? input(form, mistake.field) : null;
  if (field && field.parentElement && !field.parentElement.hidden) {
    field.parentElement.after(error);
    field.setAttribute("aria-invalid", "true");
    field.setAttribute("aria-describedby", error.id);
    field.focus();
  } else {
    form.append(error);
  }
}

/**
 * @param {HTMLElement} form
 * @param {() => Promise<?Mistake>} submit
 * @param {() => void} [succeed]
 */
export function onSubmit(form, submit, succeed) {
  let isBusy = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    const mistake = await submit();
    isBusy = false;
    explain(form, mistake);
    if (!mistake && succeed) succeed();
  });
}

/**
 * A form that adds a pool, or edits `pool`.
 * @param {?Pool} pool
 * @param {(hasChanged: boolean) => void} close It is called when the form has done its work, or is cancelled.
 */
export function poolForm(pool, close) {
  const form = copyOf("#pool-form");
  const kind = find("select", form, HTMLSelectElement);
  if (pool) {
    for (const name of /** @type {const} */ (["url", "user", "payout"])) input(form, name).value = pool[name];
    setText(find(".password-note", form), "leave it empty to keep it");
    setText(find(".submit", form), "Change the pool");
    form.dataset.isEdit = "yes";
  }
  const submit = () => {
    const [url, user, password] = ["url", "user", "password"].map((name) => input(form, name).value);
    const payout = find(".payout", form).hidden ? "" : input(form, "payout").value;
    const which = pool ? { action: "edit_pool", id: pool.id } : { action: "add_pool", algorithm: kind.value };
    return act(Object.assign({ url, user, password, payout }, which));
  };
  kind.addEventListener("change", () => fitToKind(form));
  onSubmit(form, submit, () => close(true));
  onPress(find(".cancel", form), () => close(false));
  return form;
}

/** @param {HTMLElement} form */
function fitToKind(form) {
  const isExchange = find("select", form, HTMLSelectElement).value === "bitecoin";
  find(".payout", form).hidden = isExchange;
  find(".cost", form).hidden = isExchange || Boolean(form.dataset.isEdit);
  input(form, "url").placeholder = isExchange ? "HOST:PORT" : "stratum+tcp://HOST:PORT";
}

/**
 * Only a rig's first pool chooses the hash.
 * @param {HTMLElement} form
 * @param {Status} status
 */
export function fitPoolForm(form, status) {
  const isFirst = status.pools.length === 0;
  find(".kind", form).hidden = !isFirst;
  find(".cancel", form).hidden = isFirst;
  if (!isFirst || !form.dataset.isFitted) find("select", form, HTMLSelectElement).value = status.algorithm;
  form.dataset.isFitted = "yes";
  fitToKind(form);
}

export function setUpLimits() {
  const form = find("#limits");
  const edit = () => {
    areLimitsEdited = true;
    setText(find("#limits-set"), "");
  };
  // An old WebView sends no `input` for a checkbox.
  form.addEventListener("input", edit);
  input(form, "pause_on_battery").addEventListener("change", edit);
  const submit = () => {
    const [temp_target, temp_cutoff, min_charge] = LIMIT_FIELDS.map((name) => input(form, name).value);
    const pause_on_battery = input(form, "pause_on_battery").checked;
    return act({ action: "set_limits", temp_target, temp_cutoff, min_charge, pause_on_battery });
  };
  onSubmit(form, submit, () => {
    areLimitsEdited = false;
    setText(find("#limits-set"), "The limits are set.");
  });
}

/** @param {Status} status */
export function showLimits(status) {
  const form = find("#limits");
  const lacking = [status.celsius === null && "temperature", !status.battery && "battery"].filter(Boolean);
  setText(find("#blind"), lacking.length ? `No ${lacking.join(" or ")} can be read here, so a limit on it has no effect.` : "");
  for (const name of LIMIT_FIELDS) {
    const [field, usual] = [input(form, name), status.default_limits[name]];
    field.placeholder = usual === null ? "no limit" : String(usual);
    if (!areLimitsEdited && field.value !== status.limits[name]) field.value = status.limits[name];
  }
  if (!areLimitsEdited) input(form, "pause_on_battery").checked = status.limits.pause_on_battery;
}
