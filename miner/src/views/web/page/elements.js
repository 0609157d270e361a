// Small helpers for the document. All text goes in as text, and an element that has not changed is left
// alone, so that a refresh takes away no focus and no selection.

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [within]
 * @param {new () => T} [type]
 * @returns {T}
 */
export function find(selector, within, type) {
  const element = (within || document).querySelector(selector);
  if (!element || !(element instanceof (type || HTMLElement))) throw new Error(`The page has no ${selector}.`);
  return /** @type {T} */ (element);
}

/** @param {string} template The selector of a template. */
export function copyOf(template) {
  const content = document.importNode(find(template, document, HTMLTemplateElement).content, true);
  return find("*", content);
}

/**
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * A button that is turned off this way keeps the focus, which `disabled` would drop.
 * @param {HTMLElement} button
 * @param {boolean} isEnabled
 */
export function setEnabled(button, isEnabled) {
  button.setAttribute("aria-disabled", String(!isEnabled));
}

/**
 * @param {HTMLElement} button
 * @param {() => unknown} handle It is not called again until it has ended.
 */
export function onPress(button, handle) {
  let isBusy = false;
  button.addEventListener("click", async () => {
    if (isBusy || button.getAttribute("aria-disabled") === "true") return;
    isBusy = true;
    try {
      await handle();
    } finally {
      isBusy = false;
    }
  });
}

/**
 * Makes `list` hold a row for each key, in their order. A key keeps the row that it has.
 * @param {HTMLElement} list
 * @param {number[]} keys
 * @param {(key: number) => HTMLElement} makeRow
 * @returns {HTMLElement[]}
 */
export function rowsFor(list, keys, makeRow) {
  const focused = document.activeElement;
  const old = /** @type {HTMLElement[]} */ (Array.from(list.children));
  const rows = keys.map((key) => old.find((row) => row.dataset.key === String(key)) || makeRow(key));
  old.filter((row) => !rows.includes(row)).forEach((row) => row.remove());
  rows.forEach((row, place) => {
    row.dataset.key = String(keys[place]);
    if (list.children[place] !== row) list.insertBefore(row, list.children[place] || null);
  });
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus();
  return rows;
}

/**
 * The unit in which a hashrate reads well, and how many hashes a second that is.
 * @param {number} rate
 * @returns {[string, number]}
 */
export function rateUnit(rate) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(rate, 1)) / 3));
  return [["H/s", "kH/s", "MH/s", "GH/s"][power], 1000 ** power];
}

/** @param {number} rate */
export function rateText(rate) {
  const [unit, scale] = rateUnit(rate);
  return `${rate > 0 ? (rate / scale).toPrecision(4) : 0} ${unit}`;
}
