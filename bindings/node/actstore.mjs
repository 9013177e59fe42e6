// actstore for Node.js. Nothing here blocks the event loop, and an operation in flight holds no
// thread of Node's pool. types.d.ts describes what is exported.
import { types } from 'node:util';
import {
  abortSignal, choice, flag, options, recordBytes, settingPairs, termPairs, text, whole, wrongType,
} from './arguments.mjs';
import { ActstoreError, UnfinishedError } from './errors.mjs';
import { Handle } from './handle.mjs';
import { addon } from './native.mjs';
import { Result } from './result.mjs';
import { Stream } from './stream.mjs';

/** @import { NativeStream } from './addon.js' */
/** @import { Pairs } from './arguments.mjs' */
/** @import * as Types from './types.js' */

export { ActstoreError, Result, UnfinishedError };

// Each in the order of its constants in actstore.h.
const PUT_FLAGS = /** @type {const} */ (['blocking', 'extraLogging', 'optedOut']);
const PARTS = ['record', 'result', 'logs', 'stored'];
const METRICS_FORMATS = ['json', 'prometheus'];

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** @type {FinalizationRegistry<Handle>} */
const dropped = new FinalizationRegistry((handle) => {
  process.emitWarning(`a store was dropped without being closed: ${handle.location}`,
    { type: 'ActstoreWarning', code: 'ACTSTORE_UNCLOSED' });
  handle.close();
});

/** Checks and copies a query now, since its operation may have to wait for room.
 * @type {(namespace: string, terms: object) => [string, Pairs]} */
const prepare = (namespace, terms) => [text('namespace', namespace), termPairs(terms)];

/** @type {(result: Result) => Result} */
function finished(result) {
  if (result.more === 'unfinished') {
    throw new UnfinishedError(result);
  }
  return result;
}

/** @implements {Types.Store} */
export class Store {
  #handle;

  /** @param {Handle} handle */
  constructor(handle) {
    if (!(handle instanceof Handle)) {
      throw new TypeError('use Store.open() to make a Store');
    }
    this.#handle = handle;
    dropped.register(this, handle, this);
  }

  /**
   * @param {string} connection
   * @param {Types.Settings} settings
   * @param {Types.Callbacks} callbacks
   */
  static async open(connection, settings = {}, callbacks = {}) {
    const pairs = settingPairs(settings);
    pairs.push(['connection', text('connection', connection)]);
    const { log, token } = options('callbacks', callbacks, ['log', 'token']);
    for (const [name, callback] of Object.entries({ log, token })) {
      if (callback !== undefined && typeof callback !== 'function') {
        throw wrongType(name, 'a function', callback);
      }
    }
    const handle = new Handle({ log, token });
    await handle.open(pairs);
    return new Store(handle);
  }

  get location() {
    return this.#handle.location;
  }

  /** @param {Types.Abortable} wishes */
  async init(wishes = {}) {
    const { signal } = options('options', wishes, ['signal']);
    return this.#run(signal, addon.init);
  }

  /** @type {(record: object | string, wishes?: Types.PutOptions) => Promise<any>} */
  async put(record, wishes = {}) {
    const { signal, details } = options('options', wishes, [...PUT_FLAGS, 'details', 'signal']);
    const flags = PUT_FLAGS.reduce((sum, name, bit) => sum | +flag(name, wishes[name]) << bit, 0);
    const detailed = flag('details', details);
    const result = await this.#run(signal, addon.put, recordBytes(record), flags);
    return detailed ? result : result.count > 0;
  }

  /** @type {(namespace: string, id: string, wishes?: Types.GetOptions) => Promise<Result>} */
  async get(namespace, id, wishes = {}) {
    const { signal, part = 'record', maxBytes = 0, wait = 0 } =
      options('options', wishes, ['part', 'wait', 'maxBytes', 'signal']);
    return this.#run(signal, addon.get, text('namespace', namespace), text('id', id),
      choice('part', part, PARTS), whole('maxBytes', maxBytes), whole('wait', wait));
  }

  /** @type {(namespace: string, id: string, wishes?: Types.Detailed) => Promise<any>} */
  async delete(namespace, id, wishes = {}) {
    const { signal, details } = options('options', wishes, ['details', 'signal']);
    const detailed = flag('details', details);
    const result =
      await this.#run(signal, addon.delete, text('namespace', namespace), text('id', id));
    return detailed ? result : undefined;
  }

  /** @type {(namespace: string, query?: Types.Query) => Promise<Result>} */
  async list(namespace, query = {}) {
    return finished(await this.#ask(addon.list, namespace, query));
  }

  /** @type {(namespace: string, query?: Types.Query & Types.Detailed) => Promise<any>} */
  async count(namespace, query = {}) {
    const { details, ...rest } = options('the query', query);
    const detailed = flag('details', details);
    const result = finished(await this.#ask(addon.count, namespace, rest));
    return detailed ? result : result.count;
  }

  /** @type {(namespace: string, filter?: Types.Filter) => Promise<Result>} */
  async stats(namespace, filter = {}) {
    return finished(await this.#ask(addon.stats, namespace, filter));
  }

  /** @type {(namespace: string, id: string, wishes?: Types.Bounded) => Promise<Result>} */
  async tree(namespace, id, wishes = {}) {
    options('options', wishes, ['maxBytes', 'signal']);
    return finished(await this.#ask(addon.tree, namespace, wishes, text('id', id)));
  }

  /** @type {(namespace: string, query?: Types.Query) => AsyncGenerator<Result, void>} */
  async *pages(namespace, query = {}) {
    const next = { ...options('the query', query) };
    do {
      const page = await this.#ask(addon.list, namespace, next);
      next.cursor = page.cursor;
      next.skip = undefined; // the cursor carries what is left of it
      yield page;
    } while (next.cursor !== undefined);
  }

  /** @type {(namespace: string, query?: Types.Query) => Stream} */
  listAll(namespace, query = {}) {
    const { signal, ...terms } = options('the query', query);
    return this.#stream(signal, addon.listAll(this.#handle.native, ...prepare(namespace, terms)));
  }

  /** @type {(namespace?: string | null, wishes?: Types.Abortable) => Stream} */
  export(namespace = null, wishes = {}) {
    const { signal } = options('options', wishes, ['signal']);
    const name = namespace === null ? null : text('namespace', namespace);
    return this.#stream(signal, addon.export(this.#handle.native, name));
  }

  /** @type {(namespace: string, wishes?: Types.FollowOptions) => Stream} */
  follow(namespace, wishes = {}) {
    const { signal, token = null, interval = 1000, ...terms } = options('options', wishes);
    const place = token === null ? null : text('token', token);
    return this.#stream(signal,
      addon.follow(this.#handle.native, ...prepare(namespace, terms), place),
      Math.min(whole('interval', interval), LONGEST_TIMER_MS));
  }

  /** @type {Types.Store['metrics']} */
  async metrics(wishes = {}) {
    const { signal, format = 'json' } = options('options', wishes, ['format', 'signal']);
    const code = choice('format', format, METRICS_FORMATS);
    return this.#handle.run((handle) => addon.metrics(handle, code), abortSignal(signal), false);
  }

  cancelAll() {
    this.#handle.cancelAll();
  }

  /** @param {string} key */
  setKey(key) {
    addon.setKey(this.#handle.native, text('key', key));
  }

  /** @param {Date | number} now */
  setClock(now) {
    addon.setClock(this.#handle.native, whole('the time', types.isDate(now) ? +now : now));
  }

  async close() {
    dropped.unregister(this);
    await this.#handle.close();
  }

  async [Symbol.asyncDispose]() {
    await this.close();
  }

  /** @type {(signal: unknown, func: Function, ...args: unknown[]) => Promise<Result>} */
  #run(signal, func, ...args) {
    return this.#handle.run((handle) => func(handle, ...args), abortSignal(signal));
  }

  /**
   * @param {Function} func takes a handle, a namespace, terms, and then `args`
   * @param {string} namespace
   * @param {Types.Query} query
   * @param {string[]} args
   */
  #ask(func, namespace, query, ...args) {
    const { signal, ...terms } = options('the query', query);
    return this.#run(signal, func, ...prepare(namespace, terms), ...args);
  }

  /** @type {(signal: unknown, stream: NativeStream, interval?: number) => Stream} */
  #stream(signal, stream, interval) {
    return new Stream({ store: this, handle: this.#handle }, stream, abortSignal(signal), interval);
  }
}
