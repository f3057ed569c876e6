// What the overview and a pipeline's page share.
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { age, brief, bytes, visible, whole } from "./format.js";
import { sum } from "./history.js";

/** @import { Pipeline } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Sample } from "./history.js" */

/** @type {Record<string, string>} */
const kinds = { rabbitmq: "RabbitMQ", kafka: "Kafka", http: "HTTP", pubsub: "Pub/sub", mongodb: "MongoDB", function: "Function" };

/** @param {Pipeline} pipeline */
export const route = ({ source, sink }) => `${kinds[source] ?? source} → ${kinds[sink] ?? sink}`;

/** @param {Pipeline} pipeline */
export const linkTo = ({ name }) => `#${new URLSearchParams({ pipeline: name })}`;

/** @param {string} state */
export const badge = (state) => h("span.badge", { "data-state": state }, state);

/** @param {{state: string}} subject */
export const isFailing = ({ state }) => state === "stopped" || state === "retrying";

/**
 * @param {string} state
 * @param {Child} title
 * @param {string} text
 */
export const alert = (state, title, text) => h("div.alert", { "data-state": state, role: "alert" }, h("strong", {}, title), h("p", {}, visible(text)));

/**
 * Shows a pipeline's present faults, with each cause once.
 * @param {Pipeline} pipeline
 */
export function faults(pipeline) {
  const most = 3;
  const failing = pipeline.partitions.filter((partition) => isFailing(partition) && partition.error);
  const causes = [...new Set(failing.map((partition) => partition.error ?? ""))].slice(0, most);
  const link = (/** @type {string} */ text) => h("a", { href: linkTo(pipeline) }, text);
  return [
    pipeline.error ? alert(pipeline.state, link(`${pipeline.name} is ${pipeline.state}`), pipeline.error) : undefined,
    ...causes.map((cause) => {
      const [first, ...others] = failing.filter((partition) => partition.error === cause);
      const subject = others.length > 0 ? `${first.name} and ${others.length} more are` : `${first.name} is`;
      return alert(first.state, link(`${pipeline.name}: partition ${subject} ${first.state}`), cause);
    }),
  ];
}

/**
 * @param {string} verb
 * @param {string} label
 * @param {Pipeline} pipeline
 * @param {string} [partition]
 */
export const controlButton = (verb, label, { name }, partition) =>
  h("button", { "data-action": verb, "data-pipeline": name, "data-partition": partition, "aria-label": `${label} ${partition ?? name}` }, label);

/** @param {Pipeline} pipeline */
export function pauseButton(pipeline) {
  if (pipeline.dormant) return undefined;
  return pipeline.paused ? controlButton("resume", "Resume", pipeline) : controlButton("pause", "Pause", pipeline);
}

/**
 * @param {string[]} headings with # before those of numbers
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const style = (/** @type {number} */ column) => (headings[column].startsWith("#") ? ".number" : "");
  return h("div.scroll", {}, h("table", {},
    h("thead", {}, h("tr", {}, ...headings.map((heading, i) => h(`th${style(i)}`, { scope: "col" }, heading.replace("#", ""))))),
    h("tbody", {}, ...rows.map((cells) => h("tr", {}, ...cells.map((cell, i) => h(`td${style(i)}`, {}, cell)))))));
}

/**
 * @param {string} label
 * @param {string} figure
 * @param {string} note
 */
const tile = (label, figure, note) => h("div.card.tile", {}, h("h2", {}, label), h("div.figure", {}, figure), h("p.muted", {}, note));

/**
 * Gives the tiles and the charts of some pipelines together.
 * @param {Pipeline[]} pipelines
 * @param {Sample[]} samples
 * @param {number | undefined} pointer
 */
export function summary(pipelines, samples, pointer) {
  const now = samples.at(-1);
  const partitions = pipelines.flatMap((pipeline) => pipeline.partitions);
  const oldest = partitions.reduce((most, partition) => Math.max(most, partition.oldestWaitingSeconds ?? 0), 0);
  const failing = partitions.filter(isFailing).length;
  const running = partitions.filter((partition) => partition.state === "running").length;
  return [
    h("div.tiles", {},
      tile("Records a second", brief(now?.rate), `${bytes(now?.byteRate ?? 0)}/s`),
      tile("Lag", brief(now?.lag), oldest > 0 ? `The oldest has waited ${age(oldest)}` : "Records not yet committed"),
      tile("Committed", brief(sum(pipelines.map((p) => p.records))), `Bad records: ${whole(sum(pipelines.map((p) => p.badRecords)))}`),
      tile("Partitions running", `${running} / ${partitions.length}`, failing > 0 ? `${failing} stopped or retrying` : "None stopped or retrying")),
    h("div.charts", {}, chart("Throughput", "records/s", samples, "rate", pointer), chart("Lag", "waiting", samples, "lag", pointer)),
  ];
}
