// Checks what callers pass. A wrong type is a TypeError, so that nothing reaches C as "null" or
// "[object Object]". A wrong value is for the library to refuse.
import { types } from 'node:util';
import { ActstoreError } from './errors.mjs';

/** @typedef {[key: string, value: string][]} Pairs */

/** Only the type is shown, since the value may be a key.
 * @type {(what: string, wanted: string, value: unknown) => TypeError} */
export function wrongType(what, wanted, value) {
  const given = value === null ? 'null' : Array.isArray(value) ? 'an array' : typeof value;
  return new TypeError(`${what} must be ${wanted}, not ${given}`);
}

/** Refuses what would reach C changed: cut at a NUL, or with U+FFFD for half a surrogate pair.
 * @type {(what: string, value: unknown) => string} */
export function text(what, value) {
  if (typeof value !== 'string') {
    throw wrongType(what, 'a string', value);
  }
  if (value.includes('\0') || /\p{Surrogate}/u.test(value)) {
    throw new ActstoreError('invalid', `${what} holds a NUL character or a lone surrogate`);
  }
  return value;
}

/** @type {(what: string, value: unknown) => number} */
export function whole(what, value) {
  if (typeof value !== 'number') {
    throw wrongType(what, 'a number', value);
  }
  if (!Number.isSafeInteger(value) || value < 0) {
    throw new ActstoreError('invalid', `${what} must be a whole number, 0 or more, not ${value}`);
  }
  return value;
}

/** @type {(what: string, value: unknown) => boolean} */
export function flag(what, value = false) {
  if (typeof value !== 'boolean') {
    throw wrongType(what, 'a boolean', value);
  }
  return value;
}

/** Gives the place of `value` among `names`.
 * @type {(what: string, value: unknown, names: string[]) => number} */
export function choice(what, value, names) {
  const index = names.indexOf(text(what, value));
  if (index < 0) {
    throw new ActstoreError('invalid', `${what} must be one of ${names.join(', ')}`);
  }
  return index;
}

/** Gives the options whose `names` are all known. A Map or a Promise would pass for no options.
 * @type {<T extends object>(what: string, value: T, names?: string[]) => T} */
export function options(what, value, names) {
  if (Object.prototype.toString.call(value) !== '[object Object]') {
    throw wrongType(what, 'a plain object', value);
  }
  const unknown = names && Object.keys(value).find((name) => !names.includes(name));
  if (unknown) {
    throw new TypeError(`${what} has '${unknown}', but takes only ${names.join(', ')}`);
  }
  return value;
}

/** @type {(value: unknown) => AbortSignal | undefined} */
export function abortSignal(value) {
  if (value !== undefined && !(value instanceof AbortSignal)) {
    throw wrongType('signal', 'an AbortSignal', value);
  }
  return value;
}

/** @type {(record: unknown) => Buffer} */
export function recordBytes(record) {
  if (typeof record === 'string') {
    return Buffer.from(text('the record', record));
  }
  if (types.isUint8Array(record)) {
    return Buffer.from(record);
  }
  if (typeof record !== 'object' || record === null) {
    throw wrongType('the record', 'an object or JSON text', record);
  }
  return Buffer.from(JSON.stringify(record));
}

const NUMBERS = ['number', 'bigint'];

/** What each term takes besides a string, which they all take.
 * @type {Map<string, string[]>} */
const TERM_TYPES = new Map(Object.entries({
  name: [], package: [], cause: [], grep: [], cursor: [], docs: ['boolean'],
  since: [...NUMBERS, 'Date'], upto: [...NUMBERS, 'Date'],
  status: NUMBERS, skip: NUMBERS, limit: NUMBERS, max_bytes: NUMBERS,
}));
const SCALARS = [...NUMBERS, 'boolean'];

/** @type {(key: string, value: any, allowed: string[]) => [string, string]} */
function pair(key, value, allowed) {
  const type = types.isDate(value) ? 'Date' : typeof value;
  if (type !== 'string' && !allowed.includes(type)) {
    throw wrongType(key, `a ${['string', ...allowed].join(' or ')}`, value);
  }
  return [text('a key', key), text(key, String(type === 'Date' ? value.getTime() : value))];
}

/** For actstore_query_set, which refuses an unknown key by name. A term that is null is left out.
 * @type {(terms: object) => Pairs} */
export function termPairs(terms) {
  const given = Object.entries(terms).filter(([, value]) => value !== undefined && value !== null);
  return given.map(([name, value]) => {
    const key = name === 'maxBytes' ? 'max_bytes' : name;
    return pair(key, value, TERM_TYPES.get(key) ?? SCALARS);
  });
}

/** For actstore_config_set.
 * @type {(settings: object) => Pairs} */
export function settingPairs(settings) {
  return Object.entries(options('settings', settings)).filter(([, value]) => value !== undefined)
    .map(([key, value]) => pair(key, value, SCALARS));
}
