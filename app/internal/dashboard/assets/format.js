/** @import { Data } from "./api.js" */

const unknown = "–";
const exactly = new Intl.NumberFormat("en");
const roughly = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number | undefined} n */
export const whole = (n) => (n === undefined ? unknown : exactly.format(n));

/** @param {number | undefined} n */
export const brief = (n) => (n === undefined ? unknown : roughly.format(n < 1 ? Math.round(n * 10) / 10 : n));

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const step = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), units.length - 1);
  return `${Number((n / 1000 ** step).toPrecision(3))} ${units[step]}`;
}

/** @param {number | undefined} seconds */
export function age(seconds) {
  if (seconds === undefined) return unknown;
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} d`;
}

/**
 * Gives a time of day, with its date unless that is today.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? "" : `${date.toLocaleDateString()} `;
  return day + date.toLocaleTimeString(undefined, { hourCycle: "h23" });
}

/**
 * Spells out the characters that would hide or reorder text.
 * @param {string} text
 */
export const visible = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** @param {Data | undefined} data */
export function content(data) {
  if (!data) return "null";
  const shown = data.base64 === undefined ? visible(data.text ?? "") : `base64:${data.base64}`;
  return data.cutFrom ? `${shown}… (${bytes(data.cutFrom)} in all)` : shown;
}
