/** @import { Pipeline, Status } from "./api.js" */

/** @typedef {{time: number, rate?: number, byteRate?: number, lag?: number}} Sample */

const keptMs = 5 * 60_000;
const rateWindowMs = 3_500;
// Another replica shares its counts every 5 s, so a shorter window would often see none.
const sharedRateWindowMs = 10_500;

/**
 * Adds up the numbers that are known, if any is.
 * @param {(number | undefined)[]} values
 */
export function sum(values) {
  const known = values.filter((value) => value !== undefined);
  return known.length === 0 ? undefined : known.reduce((a, b) => a + b);
}

/** What this page has seen since it was opened. */
export class History {
  /** @type {Map<string, (Sample & {records: number, bytes: number})[]>} */
  #byPipeline = new Map();
  /** @type {Sample[]} */
  total = [];

  /**
   * @param {string} pipeline
   * @returns {Sample[]}
   */
  of(pipeline) {
    return this.#byPipeline.get(pipeline) ?? [];
  }

  /**
   * @param {Status} status
   * @param {number} time
   */
  add(status, time) {
    this.#byPipeline = new Map(status.pipelines.map((pipeline) => [pipeline.name, this.#extended(pipeline, status.replica, time)]));
    const latest = [...this.#byPipeline.values()].map((samples) => samples[samples.length - 1]);
    this.total = this.total.filter((sample) => time - sample.time <= keptMs);
    this.total.push({ time, rate: sum(latest.map((s) => s.rate)), byteRate: sum(latest.map((s) => s.byteRate)), lag: sum(latest.map((s) => s.lag)) });
  }

  /**
   * @param {Pipeline} pipeline
   * @param {string} replica
   * @param {number} time
   */
  #extended({ name, records, bytes, lag, partitions }, replica, time) {
    const windowMs = partitions.some(({ owner }) => owner && owner !== replica) ? sharedRateWindowMs : rateWindowMs;
    const samples = (this.#byPipeline.get(name) ?? []).filter((sample) => time - sample.time <= keptMs);
    const base = samples.find((sample) => time - sample.time <= windowMs) ?? samples.at(-1);
    // The counts begin again when a partition changes owner, and then tell no rate.
    const seconds = base && records >= base.records && time > base.time ? (time - base.time) / 1000 : 0;
    const rates = base && seconds ? { rate: (records - base.records) / seconds, byteRate: Math.max(bytes - base.bytes, 0) / seconds } : {};
    return [...samples, { time, records, bytes, lag, ...rates }];
  }
}
