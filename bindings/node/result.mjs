import koffi from 'koffi';
import { c, newOut } from './native.mjs';

/** @import { Pointer } from './native.mjs' */
/** @import * as Types from './types.js' */

const MORE = /** @type {const} */ (['no', 'yes', 'unknown', 'unfinished']);
const SOURCES = /** @type {const} */ (['none', 'view', 'primary', 'both']);
const lengthOut = newOut();

// V8 maps fresh pages for each string over 128 KB, which takes as long as the library's whole list.
// So a long array is kept in pieces, which json() parses apart. `text` only links them, and V8
// joins them if it is ever read.
const PIECE_BYTES = 48 * 1024;

/** Cuts an array between its elements, and leaves out its brackets and the commas at the cuts.
 * @type {(result: Pointer, json: bigint, length: number, count: number) => string[]} */
function cut(result, json, length, count) {
  const step = Math.ceil(count * PIECE_BYTES / length);
  const pieces = [];
  for (let index = step, from = json + 1n; index < count + step; index += step) {
    const next = c.resultItem(result, index, null) ?? json + BigInt(length);
    pieces.push(koffi.decode.string(from, Number(next - 1n - from)));
    from = next;
  }
  return pieces;
}

/** @implements {Types.Result} */
export class Result {
  /** @type {string[] | undefined} */
  #pieces;

  /** @param {Pointer} result is copied, and stays the caller's */
  constructor(result) {
    const json = c.resultJson(result, lengthOut);
    const length = Number(lengthOut[0]);
    this.count = Number(c.resultCount(result));
    if (length > PIECE_BYTES && c.resultItem(result, 0, null)) {
      this.#pieces = cut(result, json, length, this.count);
      this.text = `[${this.#pieces.reduce((text, piece) => `${text},${piece}`)}]`;
    } else {
      this.text = koffi.decode.string(json, length);
    }
    this.more = MORE[c.resultMore(result)];
    /** @type {string | undefined} */
    this.cursor = c.resultCursor(result) ?? undefined;
    this.source = SOURCES[c.resultSource(result)];
    /** @type {string} */
    this.reason = c.resultReason(result);
    /** @type {string} */
    this.explanation = c.resultExplanation(result);
    /** @type {number} */
    this.charge = c.resultCharge(result);
  }

  json() {
    return this.#pieces?.flatMap((piece) => JSON.parse(`[${piece}]`)) ?? JSON.parse(this.text);
  }
}
