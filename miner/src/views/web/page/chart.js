// Draws a value over time as a line, with a labelled axis for each.

const SVG = "http://www.w3.org/2000/svg";
const MARGIN = { left: 38, right: 16, top: 8, bottom: 22 };
/** The seconds that may lie between two labels of time, and the pixels that one label needs. */
const TIME_STEPS = [60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 14400, 21600, 43200];
const LABEL_WIDTH = 62;

/**
 * @param {Element} parent
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 * @param {string} [text]
 */
function add(parent, name, attributes, text) {
  const element = parent.appendChild(document.createElementNS(SVG, name));
  Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, String(value)));
  element.textContent = text || "";
}

/**
 * The first of 1, 2, 5, 10, 20 and so on, also below 1, that is at least `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
}

/** @param {number} time A Unix time. */
function clock(time) {
  const date = new Date(1000 * time);
  return [date.getHours(), date.getMinutes()].map((part) => String(part).padStart(2, "0")).join(":");
}

/**
 * @param {SVGSVGElement} svg
 * @param {{name: string, unit: string, points: [number, number][], interval: number, from: number, to: number,
 *   startsAtZero: boolean}} chart Each point is a Unix time and a value. The line breaks where one is missing.
 */
export function draw(svg, { name, unit, points, interval, from, to, startsAtZero }) {
  const { width, height } = svg.getBoundingClientRect();
  const values = points.map((point) => point[1]);
  const [least, most] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
  const step = roundStep((startsAtZero ? most || 1 : Math.max(most - least, 5)) / 4);
  const low = startsAtZero ? 0 : step * Math.floor(least / step);
  const steps = Math.max(2, Math.ceil((most - low) / step));

  /** @param {number} time */
  const x = (time) => MARGIN.left + ((width - MARGIN.left - MARGIN.right) * (time - from)) / (to - from);
  /** @param {number} value */
  const y = (value) => height - MARGIN.bottom - ((height - MARGIN.top - MARGIN.bottom) * (value - low)) / (steps * step);

  svg.textContent = "";
  for (let n = 0; n <= steps; n++) {
    const value = low + n * step;
    add(svg, "line", { class: "grid", x1: x(from), x2: x(to), y1: y(value), y2: y(value) });
    add(svg, "text", { x: x(from) - 6, y: y(value) + 4, "text-anchor": "end" }, String(Number(value.toPrecision(6))));
  }
  const timeStep = TIME_STEPS.find((seconds) => x(from + seconds) - x(from) >= LABEL_WIDTH) || to - from;
  const zone = -60 * new Date().getTimezoneOffset();
  for (let time = timeStep * Math.ceil((from + zone) / timeStep) - zone; time <= to; time += timeStep) {
    add(svg, "line", { class: "grid", x1: x(time), x2: x(time), y1: y(low), y2: y(low) + 5 });
    add(svg, "text", { x: x(time), y: height - 4, "text-anchor": "middle" }, clock(time));
  }
  const path = points.map(([time, value], n) => {
    const place = `${x(time).toFixed(1)} ${y(value).toFixed(1)}`;
    return n > 0 && time - points[n - 1][0] <= interval ? `L${place}` : `M${place}h0`;
  });
  add(svg, "path", { class: "series", d: path.join("") });

  const [lowest, highest] = [least, most].map((value) => Number(value.toPrecision(3)));
  svg.setAttribute("aria-label", `${name} from ${clock(from)} to ${clock(to)}: between ${lowest} and ${highest} ${unit}.`);
}
