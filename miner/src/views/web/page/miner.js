// The page's only way to the miner: it reads the status and sends actions, with the token.

/**
 * @typedef {{accepted: number, rejected: number, stale: number, best: number}} Shares
 * @typedef {{id: number, url: string, user: string, payout: string, state: string, problem: ?string,
 *   difficulty: ?number, shares: ?Shares}} Pool
 * @typedef {{coins: string, fees: ?string, matures_at: number, sentence: string}} Reward
 * @typedef {{url: string, chain_id: ?number, difficulty: ?number, problem: ?string, blocks: Shares,
 *   reward: ?Reward}} AuxChain
 * @typedef {{number: number, name: string, kind: string, backends: {backend: string, driver: string}[],
 *   is_on: boolean, state: string, detail: ?string, hashes_per_second: number, wrong_results: number,
 *   celsius: ?number, watts: ?number}} Device
 * @typedef {{backend: string, library: ?string, devices: number, error: ?string, remarks: string[]}} Driver
 * @typedef {{interval_seconds: number, points: [number, number, ?number][]}} Series
 * @typedef {{temp_target: string, temp_cutoff: string, min_charge: string, pause_on_battery: boolean}} Limits
 * @typedef {{tool: string, text: string, has_passed: ?boolean}} Report
 * @typedef {{version: string, time: number, state: string, sentence: string, task: string, is_paused: boolean,
 *   algorithm: string, hashes_per_second: number, celsius: ?number, shares: Shares, blocks: number,
 *   is_solo: boolean, reward: ?Reward, aux_chains: AuxChain[],
 *   waiting_blocks: number, pools: Pool[], devices: Device[], drivers: Driver[],
 *   battery: ?{charge_percent: number, is_plugged: boolean}, limits: Limits,
 *   default_limits: Record<string, ?number>, report: ?Report, config: ?string, has_unsaved_changes: boolean,
 *   is_in_app: boolean, may_control: boolean, history: {hour: Series, day: Series}, log: string[]}} Status
 * @typedef {Status | "lost" | "locked"} Answer
 * @typedef {{field: ?string, error: string}} Mistake
 */

const POLL_MILLISECONDS = 1500;
const PATIENCE_MILLISECONDS = 8000;
const TOKEN_KEY = "adit-token";

let token = "";
let latestQuestion = 0;
/** @type {(answer: Answer) => void} */
let listener = () => {};

/** A browser may refuse to store anything. The token then lasts until the page is loaded again. */
function storage() {
  try {
    return window.localStorage;
  } catch (error) {
    return null;
  }
}

export function hasToken() {
  return token !== "";
}

/** @param {string} text A token, or a link that ends with one. */
export function setToken(text) {
  // Other characters are in no token, and a header could not hold them.
  token = text.trim().replace(/^.*token=/, "").replace(/[^\w-]/g, "?");
  const stored = storage();
  if (stored) stored.setItem(TOKEN_KEY, token);
}

/** The token leaves the address bar, so that it is in no screenshot or bookmark. */
function takeTokenFromAddress() {
  if (/[#?&]token=/.test(location.href)) {
    setToken(location.href);
    history.replaceState(null, "", location.pathname);
  }
}

/**
 * @param {string} path
 * @param {object} [action] With one, it is a POST.
 * @returns {Promise<?{code: number, body: any}>} Null if the miner did not answer.
 */
async function request(path, action) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), PATIENCE_MILLISECONDS);
  try {
    const response = await fetch(path, {
      method: action ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}` },
      body: action ? JSON.stringify(action) : undefined,
      signal: abort.signal,
    });
    const isJson = response.headers.get("Content-Type") === "application/json";
    return { code: response.status, body: isJson ? await response.json() : { field: null, error: await response.text() } };
  } catch (error) {
    return null;
  } finally {
    clearTimeout(timer);
  }
}

export async function refresh() {
  const question = ++latestQuestion;
  const answer = await request("api/status");
  // An older answer would undo what a newer one has shown.
  if (question !== latestQuestion) return;
  if (answer && answer.code === 200) listener(answer.body);
  else listener(answer && answer.code === 401 ? "locked" : "lost");
}

/**
 * @param {{action: string} & Record<string, unknown>} action
 * @returns {Promise<?Mistake>}
 */
export async function act(action) {
  const answer = await request("api/control", action);
  if (!answer) return { field: null, error: "The miner did not answer. Try again when it is back." };
  await refresh();
  return answer.code === 200 ? null : answer.body;
}

/**
 * The same, for a control that has no form.
 * @param {{action: string} & Record<string, unknown>} action
 * @param {HTMLElement} error It shows the mistake, if there is one.
 * @returns {Promise<boolean>} Whether the action was taken.
 */
export async function actAndTell(action, error) {
  error.textContent = "";
  const mistake = await act(action);
  error.textContent = mistake ? mistake.error : "";
  return !mistake;
}

/** @param {(answer: Answer) => void} show It is called with each answer from now on. */
export async function watch(show) {
  listener = show;
  const stored = storage();
  token = (stored && stored.getItem(TOKEN_KEY)) || "";
  takeTokenFromAddress();
  window.addEventListener("hashchange", () => {
    takeTokenFromAddress();
    refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  await refresh();
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (!document.hidden) await refresh();
  }
}
