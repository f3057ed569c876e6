// The parts of /api/v1/openapi.yaml that the page uses.

/**
 * @typedef {{name: string, lane: string, state: string, owner?: string, error?: string, position?: number, end?: number, lag?: number,
 *   oldestWaitingSeconds?: number, waitsOn?: string, lastError?: string, lastErrorAt?: string}} Partition
 * @typedef {{name: string, guarantee: string, source: string, sink: string, deadLetter?: string, state: string, error?: string,
 *   paused: boolean, dormant?: boolean, lag?: number, records: number, bytes: number, badRecords: number,
 *   partitions: Partition[], unknown?: string[]}} Pipeline
 * @typedef {{replica: string, time: string, pipelines: Pipeline[], problems: {origin: string, error: string}[]}} Status
 * @typedef {{text?: string, base64?: string, cutFrom?: number}} Data
 * @typedef {{name: string, value?: Data}} Header
 * @typedef {{partition: string, offset: number, time: string, key?: Data, value?: Data, contentType?: string,
 *   headers?: Header[], attributes?: Header[]}} Message
 * @typedef {{record?: Message, dropped?: number, notice?: string}} TailEvent
 * @typedef {{topic: string, partition: number, offset: number, time: string, error: string, redriven: boolean, record: Message}} Letter
 */

const patienceMs = 20_000;

/**
 * @param {string} route
 * @param {Record<string, string>} query
 * @param {RequestInit} [init]
 */
async function call(route, query, init) {
  // The base leaves out any user and password of the page's address, which fetch refuses.
  const url = new URL(`../api/v1/${route}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(patienceMs), ...init });
  if (!response.ok) {
    const failure = await response.json().catch(() => ({}));
    throw new Error(failure.error ?? `status ${response.status}`);
  }
  return response;
}

/** @returns {Promise<Status>} */
export const status = async () => (await call("status", {})).json();

/**
 * @param {string} pipeline
 * @returns {Promise<Letter[]>}
 */
export const letters = async (pipeline) => (await (await call("errors", { pipeline, count: "50" })).json()).letters;

/**
 * @param {"pause" | "resume"} verb
 * @param {string} pipeline
 * @param {string} [partition]
 */
export async function control(verb, pipeline, partition) {
  await call(verb, {}, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ pipeline, partition }) });
}

/**
 * Yields a pipeline's records as they pass, until the signal or the server ends it.
 * @param {string} pipeline
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<TailEvent[]>}
 */
export async function* tail(pipeline, signal) {
  const reader = (await call("tail", { pipeline }, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    yield lines.filter((line) => line !== "").map((line) => JSON.parse(line));
  }
}

/** @param {unknown} error */
export const causeOf = (error) => (error instanceof Error ? error.message : String(error));
