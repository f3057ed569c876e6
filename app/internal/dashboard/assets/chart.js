import { h } from "./dom.js";
import { age, brief, clock, whole } from "./format.js";

/** @import { Sample } from "./history.js" */
/** @typedef {"rate" | "lag"} Measure */

const size = 1000;
const leastSpanMs = 30_000;

/**
 * Gives a round number that is at least n and has a round half.
 * @param {number} n
 */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 10)));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((step) => step * power >= n) ?? 10);
}

/**
 * @param {Sample[]} samples
 * @param {Measure} measure
 */
function plot(samples, measure) {
  const points = samples.flatMap((sample) => {
    const value = sample[measure];
    return value === undefined ? [] : [{ time: sample.time, value }];
  });
  const end = samples.at(-1)?.time ?? 0;
  const span = Math.max(end - (samples[0]?.time ?? end), leastSpanMs);
  const top = ceiling(Math.max(0, ...points.map((point) => point.value)));
  const placed = points.map((point) => ({ ...point, x: Math.round(size * (1 - (end - point.time) / span)), y: Math.round(size * (1 - point.value / top)) }));
  const line = placed.map(({ x, y }, i) => `${i === 0 ? "M" : "L"}${x} ${y}`).join("");
  const shapes = line === "" ? [] : [h("path.area", { d: `${line}V${size}H${placed[0].x}Z` }), h("path.line", { d: line })];
  return { placed, span, top, shapes };
}

const frame = { viewBox: `0 0 ${size} ${size}`, preserveAspectRatio: "none" };

/** @param {Sample[]} samples */
export const sparkline = (samples) => h("svg.spark.rate", { ...frame, "aria-hidden": "true" }, ...plot(samples, "rate").shapes);

/**
 * @param {string} title
 * @param {string} unit
 * @param {Sample[]} samples
 * @param {Measure} measure
 * @param {number | undefined} pointer how far across a chart the pointer is, from 0 to 1
 */
export function chart(title, unit, samples, measure, pointer) {
  const { placed, span, top, shapes } = plot(samples, measure);
  const pointed = pointer === undefined ? undefined : placed.find(({ x }) => x >= pointer * size);
  const value = pointed?.value ?? samples.at(-1)?.[measure];
  const figure = value !== undefined && (value < 10 ? brief(value) : whole(Math.round(value)));
  const reading = figure ? `${figure} ${unit}` : "Not known";
  return h(`section.card.chart.${measure}`, {},
    h("header", {}, h("h2", {}, title), h("span.reading", {}, pointed && h("span.muted", {}, `${clock(pointed.time)} · `), reading)),
    h("div.axes", {},
      h("div.scale", {}, ...[top, top / 2, 0].map((value) => h("span", {}, brief(value)))),
      h("svg.plot", { ...frame, role: "img", "aria-label": `${title}: ${reading}` },
        ...[0, size / 2, size].map((y) => h("line.grid", { x1: 0, x2: size, y1: y, y2: y })),
        ...shapes,
        pointed && h("line.cursor", { x1: pointed.x, x2: pointed.x, y1: 0, y2: size })),
      h("div.times", {}, h("span", {}, `${age(span / 1000)} ago`), h("span", {}, "now"))));
}
