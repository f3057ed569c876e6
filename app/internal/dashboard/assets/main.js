// Holds the page's state, polls for status and draws.
import * as api from "./api.js";
import { h, patch } from "./dom.js";
import { Letters, Tail } from "./feeds.js";
import { brief, clock } from "./format.js";
import { History } from "./history.js";
import { overview } from "./overview.js";
import { alert, linkTo } from "./parts.js";
import { pipelinePage } from "./pipeline.js";

const pollMs = 1000;
const themeKey = "sluice-theme";
const root = document.documentElement;
const history = new History();

/** @type {api.Status | undefined} */
let status;
/** @type {number | undefined} */
let pointer;
/** @type {import("./pipeline.js").Place} */
let place = { pipeline: null, tab: "", tail: new Tail(), letters: new Letters() };
let pollFailure = "";
let controlFailure = "";

const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);

function sidebar() {
  return h("aside", {},
    h("a.brand", { href: "#" }, h("img", { src: "icon.svg", alt: "" }), "sluice"),
    h("nav", { "aria-label": "Pages" },
      h("a", { href: "#", "aria-current": place.pipeline === null && "page" }, "Overview"),
      h("h2", {}, "Pipelines"),
      ...(status?.pipelines ?? []).map((pipeline) =>
        h("a", { href: linkTo(pipeline), "aria-current": pipeline.name === place.pipeline && "page" },
          h("span.dot", { "data-state": pipeline.state, title: pipeline.state }),
          h("span.label", {}, pipeline.name),
          h("span.muted", {}, `${brief(history.of(pipeline.name).at(-1)?.rate)}/s`)))),
    h("footer", {},
      h("p", {}, h("span.dot", { "data-state": pollFailure ? "stopped" : "running" }), h("span.label.muted", {}, status?.replica ?? "Connecting…")),
      h("button", { "data-action": "theme" }, isDark() ? "Light theme" : "Dark theme")));
}

function page() {
  if (!status) return [];
  if (place.pipeline === null) return overview(status, history, pointer);
  const pipeline = status.pipelines.find(({ name }) => name === place.pipeline);
  return pipeline ? pipelinePage(pipeline, history.of(pipeline.name), pointer, place) : [h("p.empty", {}, `There is no pipeline named ${place.pipeline}.`)];
}

function draw() {
  const alerts = h("div.alerts", {},
    pollFailure !== "" && alert("stopped", "sluice does not answer", status ? `${pollFailure}. This is the status of ${clock(status.time)}.` : pollFailure),
    controlFailure !== "" && alert("stopped", "That did not work", controlFailure),
    ...(status?.problems ?? []).map(({ origin, error }) => alert("retrying", `The latest definitions from ${origin} are not running`, error)));
  document.title = place.pipeline === null ? "sluice" : `${place.pipeline} · sluice`;
  patch(document.querySelector("#app") ?? document.body, [sidebar(), h("main", {}, alerts, ...page())]);
}

async function poll() {
  try {
    const first = !status;
    status = await api.status();
    history.add(status, Date.now());
    pollFailure = "";
    if (first) navigate();
  } catch (error) {
    pollFailure = api.causeOf(error);
  }
  setTimeout(poll, pollMs);
  draw();
}

function navigate() {
  const address = new URLSearchParams(location.hash.slice(1));
  place.tail.stop();
  place = { pipeline: address.get("pipeline"), tab: address.get("tab") ?? "", tail: new Tail(), letters: new Letters() };
  controlFailure = "";
  const pipeline = status?.pipelines.find(({ name }) => name === place.pipeline);
  if (pipeline && place.tab === "tail") act({ action: "follow" });
  if (pipeline?.deadLetter && place.tab === "errors") act({ action: "letters" });
  draw();
}

/** @param {DOMStringMap} button the data attributes of what was clicked */
async function act({ action, pipeline = place.pipeline ?? "", partition }) {
  switch (action) {
    case "pause":
    case "resume":
      controlFailure = await api.control(action, pipeline, partition).then(() => "", api.causeOf);
      break;
    case "follow":
      place.tail.start(pipeline, draw);
      break;
    case "freeze":
      place.tail.stop();
      break;
    case "letters":
      await place.letters.load(pipeline);
      break;
    case "theme":
      root.dataset.theme = isDark() ? "light" : "dark";
      localStorage.setItem(themeKey, root.dataset.theme);
  }
  draw();
}

addEventListener("hashchange", navigate);
addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) act(target.dataset);
});
addEventListener("pointermove", ({ target, clientX }) => {
  const box = target instanceof Element ? target.closest(".plot")?.getBoundingClientRect() : undefined;
  if (box || pointer !== undefined) {
    pointer = box && (clientX - box.left) / box.width;
    draw();
  }
});
root.dataset.theme = localStorage.getItem(themeKey) ?? "";
draw();
poll();
