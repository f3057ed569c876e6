// The lists of a pipeline's page that do not come with the status.
import * as api from "./api.js";

const keptRecords = 50;
const drawEveryMs = 250;

/** The newest records that pass through a pipeline. */
export class Tail {
  /** @type {{key: string, record: api.Message}[]} newest first */
  rows = [];
  notice = "";
  error = "";
  dropped = 0;
  #seen = 0;
  /** @type {AbortController | undefined} */
  #following;
  #drawDue = false;

  get live() {
    return this.#following !== undefined;
  }

  /**
   * @param {string} pipeline
   * @param {() => void} changed
   */
  async start(pipeline, changed) {
    this.stop();
    const following = (this.#following = new AbortController());
    this.error = "";
    let ending = "sluice ended the tail.";
    try {
      for await (const events of api.tail(pipeline, following.signal)) {
        this.#take(events, pipeline);
        // Reading goes on at full speed, or the tail would fall behind by what the connection buffers.
        if (this.#drawDue) continue;
        this.#drawDue = true;
        setTimeout(() => {
          this.#drawDue = false;
          changed();
        }, drawEveryMs);
      }
    } catch (error) {
      ending = api.causeOf(error);
    }
    if (!following.signal.aborted) {
      this.error = ending;
      this.stop();
      changed();
    }
  }

  /**
   * @param {api.TailEvent[]} events
   * @param {string} pipeline
   */
  #take(events, pipeline) {
    const added = [];
    for (const { record, dropped, notice } of events) {
      if (record) added.push({ key: `${pipeline} ${this.#seen++}`, record });
      this.dropped += dropped ?? 0;
      this.notice = notice ?? this.notice;
    }
    this.rows = [...added.reverse(), ...this.rows].slice(0, keptRecords);
  }

  stop() {
    this.#following?.abort();
    this.#following = undefined;
  }
}

/** A pipeline's newest dead letters. */
export class Letters {
  /** @type {api.Letter[] | undefined} newest first */
  rows;
  error = "";

  /** @param {string} pipeline */
  async load(pipeline) {
    try {
      this.rows = (await api.letters(pipeline)).reverse();
      this.error = "";
    } catch (error) {
      this.error = api.causeOf(error);
    }
  }
}
