// The tabs that show the contents of records.
import { h } from "./dom.js";
import { clock, content, visible, whole } from "./format.js";
import { alert, table } from "./parts.js";

/** @import { Message, Pipeline } from "./api.js" */
/** @import { Letters, Tail } from "./feeds.js" */

/**
 * A line that opens to show all of a record.
 * @param {string} key
 * @param {Message} record
 * @param {string} time
 * @param {string} gist
 */
function recordRow(key, record, time, gist) {
  const facts = [
    ["key", content(record.key)],
    ...(record.contentType ? [["content type", record.contentType]] : []),
    ...(record.attributes ?? []).map(({ name, value }) => [`ce-${name}`, content(value)]),
    ...(record.headers ?? []).map(({ name, value }) => [name, content(value)]),
  ];
  return h("details.record", { "data-key": key },
    h("summary", {}, h("span.muted", {}, clock(time)), h("span.muted", {}, `${record.offset} · ${visible(record.partition)}`), h("span.gist", {}, gist)),
    h("dl", {}, ...facts.flatMap(([name, value]) => [h("dt", {}, visible(name)), h("dd", {}, visible(value))])),
    h("pre", {}, content(record.value)));
}

/** @param {Tail} tail */
export function tailTab(tail) {
  const dropped = tail.dropped > 0 ? ` · ${whole(tail.dropped)} passed too fast to show` : "";
  return [
    h("div.toolbar", {},
      h("span.muted", {}, visible(tail.notice) + dropped),
      h("button", { "data-action": tail.live ? "freeze" : "follow" }, tail.live ? "Freeze" : "Follow")),
    h("div.alerts", {}, tail.error !== "" && alert("retrying", "The tail has ended", tail.error)),
    h("div.records", {}, ...tail.rows.map(({ key, record }) => recordRow(key, record, record.time, content(record.value).slice(0, 400)))),
    tail.rows.length === 0 && tail.live && h("p.empty", {}, "Waiting for the next record…"),
  ];
}

/**
 * @param {Pipeline} pipeline
 * @param {Letters} letters
 */
export function errorsTab(pipeline, letters) {
  const rows = pipeline.partitions.flatMap(({ name, lastError, lastErrorAt }) =>
    lastError ? [[h("span.name", {}, name), lastErrorAt && clock(lastErrorAt), h("span.cause", {}, visible(lastError))]] : []);
  return [
    rows.length > 0 ? table(["Partition", "Time", "Last error"], rows) : h("p.empty", {}, "No partition has had an error."),
    ...(pipeline.deadLetter ? deadLetters(pipeline.deadLetter, letters) : []),
  ];
}

/**
 * @param {string} topic
 * @param {Letters} letters
 */
function deadLetters(topic, { rows, error }) {
  return [
    h("div.toolbar", {}, h("h2", {}, `Dead letters in ${topic}`), h("button", { "data-action": "letters" }, "Refresh")),
    h("div.alerts", {}, error !== "" && alert("retrying", "The dead letters cannot be read", error)),
    h("div.records", {}, ...(rows ?? []).map((letter) => {
      const key = [letter.topic, letter.partition, letter.offset, letter.redriven].join(" ");
      return recordRow(key, letter.record, letter.time, (letter.redriven ? "(redriven) " : "") + visible(letter.error));
    })),
    error === "" && !rows?.length && h("p.empty", {}, rows ? "There are no dead letters." : "Reading…"),
  ];
}
