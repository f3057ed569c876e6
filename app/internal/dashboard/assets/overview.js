import { sparkline } from "./chart.js";
import { h } from "./dom.js";
import { brief, whole } from "./format.js";
import { badge, faults, linkTo, pauseButton, route, summary, table } from "./parts.js";

/** @import { Status } from "./api.js" */
/** @import { History } from "./history.js" */

/**
 * @param {Status} status
 * @param {History} history
 * @param {number | undefined} pointer
 */
export function overview({ pipelines }, history, pointer) {
  const rows = pipelines.map((pipeline) => [
    h("div", {}, h("a.name", { href: linkTo(pipeline) }, pipeline.name), h("p.muted", {}, route(pipeline))),
    badge(pipeline.state),
    pipeline.guarantee,
    sparkline(history.of(pipeline.name)),
    brief(history.of(pipeline.name).at(-1)?.rate),
    whole(pipeline.lag),
    whole(pipeline.badRecords),
    pauseButton(pipeline),
  ]);
  return [
    h("header.title", {}, h("div", {}, h("h1", {}, "Overview"), h("p.muted", {}, "Every pipeline, across all replicas"))),
    h("div.alerts", {}, ...pipelines.flatMap(faults)),
    ...summary(pipelines, history.total, pointer),
    h("section.card", { id: "pipelines" },
      h("header", {}, h("h2", {}, "Pipelines")),
      rows.length > 0
        ? table(["Name", "State", "Guarantee", "Throughput", "#Records/s", "#Lag", "#Bad records", "#"], rows)
        : h("p.empty", {}, "There is no pipeline yet. Add one to the resources folder.")),
  ];
}
