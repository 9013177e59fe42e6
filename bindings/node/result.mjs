/** @import { NativeResult } from './addon.js' */
/** @import * as Types from './types.js' */

const MORE = /** @type {const} */ (['no', 'yes', 'unknown', 'unfinished']);
const SOURCES = /** @type {const} */ (['none', 'view', 'primary', 'both']);

/** @implements {Types.Result} */
export class Result {
  #json;

  /** @param {NativeResult} result */
  constructor({ json, count, more, cursor, source, reason, explanation, charge }) {
    this.#json = json;
    // This only links the pieces, and V8 joins them if the text is ever read.
    this.text = Array.isArray(json) ? `[${json.reduce((text, piece) => `${text},${piece}`)}]` : json;
    this.count = count;
    this.more = MORE[more];
    this.cursor = cursor;
    this.source = SOURCES[source];
    this.reason = reason;
    this.explanation = explanation;
    this.charge = charge;
  }

  json() {
    return Array.isArray(this.#json)
      ? this.#json.flatMap((piece) => JSON.parse(`[${piece}]`)) : JSON.parse(this.#json);
  }
}
