import { h } from "./dom.js";
import { age, visible, whole } from "./format.js";
import { badge, controlButton, faults, isFailing, linkTo, pauseButton, route, summary, table } from "./parts.js";
import { errorsTab, tailTab } from "./records.js";

/** @import { Partition, Pipeline } from "./api.js" */
/** @import { Letters, Tail } from "./feeds.js" */
/** @import { Sample } from "./history.js" */
/** @typedef {{pipeline: string | null, tab: string, tail: Tail, letters: Letters}} Place */

const maxPartitionRows = 200;

/**
 * @param {Pipeline} pipeline
 * @param {Partition} partition
 */
function partitionButton(pipeline, { name, state }) {
  if (pipeline.paused || pipeline.dormant) return undefined;
  if (state === "stopped") return controlButton("resume", "Retry", pipeline, name);
  return state === "paused" ? controlButton("resume", "Resume", pipeline, name) : controlButton("pause", "Pause", pipeline, name);
}

/** @param {Pipeline} pipeline */
function partitionsTab(pipeline) {
  let shown = pipeline.partitions;
  if (shown.length > maxPartitionRows) {
    shown = shown.toSorted((a, b) => Number(isFailing(b)) - Number(isFailing(a)) || (b.lag ?? 0) - (a.lag ?? 0)).slice(0, maxPartitionRows);
  }
  const rows = shown.map((partition) => [
    h("span.name", {}, visible(partition.name)),
    badge(partition.state),
    h("span.muted", {}, partition.owner ?? "–"),
    partition.waitsOn ?? "–",
    whole(partition.position),
    whole(partition.lag),
    age(partition.oldestWaitingSeconds),
    partitionButton(pipeline, partition),
  ]);
  return [
    table(["Partition", "State", "Owner", "Waits on", "#Position", "#Lag", "#Oldest waiting", "#"], rows),
    shown !== pipeline.partitions && h("p.empty", {}, `These ${shown.length} are failing or furthest behind. "sluice status" lists all.`),
    ...(pipeline.unknown ?? []).map((text) => h("p.empty", {}, visible(text))),
  ];
}

/**
 * @param {Pipeline} pipeline
 * @param {Sample[]} samples
 * @param {number | undefined} pointer
 * @param {Place} place
 */
export function pipelinePage(pipeline, samples, pointer, place) {
  const tabs = [
    { id: "partitions", label: "Partitions", draw: () => partitionsTab(pipeline) },
    { id: "tail", label: "Tail", draw: () => tailTab(place.tail) },
    { id: "errors", label: "Errors", draw: () => errorsTab(pipeline, place.letters) },
  ];
  const open = tabs.find(({ id }) => id === place.tab) ?? tabs[0];
  return [
    h("header.title", {},
      h("div", {}, h("h1", {}, pipeline.name, badge(pipeline.state)), h("p.muted", {}, `${route(pipeline)} · ${pipeline.guarantee}`)),
      pauseButton(pipeline)),
    h("div.alerts", {}, ...faults(pipeline)),
    ...summary([pipeline], samples, pointer),
    h("section.card", { id: open.id },
      h("nav.tabs", {}, ...tabs.map((tab) => h("a", { href: `${linkTo(pipeline)}&tab=${tab.id}`, "aria-current": tab === open && "page" }, tab.label))),
      ...open.draw()),
  ];
}
