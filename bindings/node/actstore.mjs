// actstore for Node.js, through koffi. Nothing here blocks the event loop, and an operation in
// flight holds no thread of Node's pool.
import { promisify } from 'node:util';
import koffi from 'koffi';

/** @typedef {bigint | null} Pointer */
/** @typedef {Record<string, string | number | bigint | boolean | undefined>} Terms */

const library = koffi.load('libactstore.so.0');
const Callback = koffi.proto('void', ['int32_t', 'void *', 'void *', 'uintptr_t']);
const OUT = koffi.out('void **');
const ASYNC = [koffi.pointer(Callback), 'uintptr_t', 'void *', OUT];

/** @type {(name: string, result: string, ...types: Parameters<typeof koffi.type>[0][]) => any} */
const declare = (name, result, ...types) => library.func(`actstore_${name}`, result, types);
const c = {
  statusName: declare('status_name', 'str', 'int32_t'),
  errorMessage: declare('error_message', 'str', 'void *'),
  errorRetriable: declare('error_retriable', 'int', 'void *'),
  errorFree: declare('error_free', 'void', 'void *'),
  configNew: declare('config_new', 'int32_t', OUT, OUT),
  configSet: declare('config_set', 'int32_t', 'void *', 'str', 'str', OUT),
  configFree: declare('config_free', 'void', 'void *'),
  queryNew: declare('query_new', 'int32_t', 'str', OUT, OUT),
  querySet: declare('query_set', 'int32_t', 'void *', 'str', 'str', OUT),
  queryFree: declare('query_free', 'void', 'void *'),
  resultJson: declare('result_json', 'str', 'void *', 'void *'),
  resultCount: declare('result_count', 'uint64_t', 'void *'),
  resultFree: declare('result_free', 'void', 'void *'),
  put: declare('put_async', 'int32_t', 'void *', 'void *', 'size_t', 'uint32_t', ...ASYNC),
  get: declare('get_async', 'int32_t', 'void *', 'str', 'str', 'int32_t', ...ASYNC),
  delete: declare('delete_async', 'int32_t', 'void *', 'str', 'str', ...ASYNC),
  list: declare('list_async', 'int32_t', 'void *', 'void *', ...ASYNC),
  count: declare('count_async', 'int32_t', 'void *', 'void *', ...ASYNC),
  // These two wait, so they run on a worker. Close waits for callbacks that need the event loop.
  open: promisify(declare('open', 'int32_t', 'void *', OUT, OUT).async),
  close: promisify(declare('close', 'int32_t', 'void *').async),
};

export class ActstoreError extends Error {
  /**
   * @param {string} status a stable name such as "not_found"
   * @param {string} message
   */
  constructor(status, message, retriable = false) {
    super(message);
    this.name = 'ActstoreError';
    this.status = status;
    this.retriable = retriable;
  }
}

export class Result {
  /**
   * @param {string} text the answer as JSON, with every number as it was stored
   * @param {number} count records listed, counted, fetched, stored or deleted
   */
  constructor(text, count) {
    this.text = text;
    this.count = count;
  }

  /** JSON.parse rounds integers past 2^53; where they matter, parse `text` another way. */
  json() {
    return JSON.parse(this.text);
  }
}

/** @type {(status: number, error: Pointer) => ActstoreError} */
function takeError(status, error) {
  const retriable = c.errorRetriable(error) !== 0;
  const taken = new ActstoreError(c.statusName(status), c.errorMessage(error), retriable);
  c.errorFree(error);
  return taken;
}

/** @type {(result: Pointer) => Result} */
function takeResult(result) {
  const taken = new Result(c.resultJson(result, null), Number(c.resultCount(result)));
  c.resultFree(result);
  return taken;
}

/** @type {(func: Function, ...args: unknown[]) => void} */
function call(func, ...args) {
  const error = [null];
  const status = func(...args, error);
  if (status !== 0) {
    throw takeError(status, error[0]);
  }
}

/** Refuses what would reach C changed: cut at a NUL, or with U+FFFD for half a surrogate pair.
 * @type {(value: unknown) => string} */
function text(value) {
  const string = String(value);
  if (string.includes('\0') || /\p{Surrogate}/u.test(string)) {
    throw new ActstoreError('invalid', 'text holds a NUL character or a lone surrogate');
  }
  return string;
}

/** @type {(set: Function, object: Pointer, terms: Terms) => void} */
function setAll(set, object, terms) {
  for (const [key, value] of Object.entries(terms)) {
    if (value !== undefined) {
      call(set, object, text(key), text(value));
    }
  }
}

/** @type {Map<number, {resolve: (result: Result) => void, reject: (error: Error) => void}>} */
const pending = new Map();
let lastId = 0;

// Node cannot see the library's thread, and would exit with operations in flight.
const keepAlive = setInterval(() => {}, 2 ** 30).unref();

/** @type {(status: number, result: Pointer, error: Pointer, id: number) => void} */
function settle(status, result, error, id) {
  const promise = pending.get(id);
  pending.delete(id);
  if (pending.size === 0) {
    keepAlive.unref();
  }
  if (status === 0) {
    promise?.resolve(takeResult(result));
  } else {
    promise?.reject(takeError(status, error));
  }
}

// The library's I/O thread waits while this runs, so the work and the user's code come after it.
const callback = koffi.register(
  (/** @type {Parameters<typeof settle>} */ ...args) => void setImmediate(settle, ...args),
  koffi.pointer(Callback),
);

export class Store {
  /** @type {Pointer} */
  #handle = null;
  /** @type {Promise<unknown> | undefined} */
  #closing;

  /**
   * @param {string} connection a SQLite path, ":memory:", or a Cosmos DB connection string
   * @param {Terms} settings
   */
  static async open(connection, settings = {}) {
    const [config, handle, error] = [[null], [null], [null]];
    call(c.configNew, config);
    try {
      setAll(c.configSet, config[0], { ...settings, connection });
      const status = await c.open(config[0], handle, error);
      if (status !== 0) {
        throw takeError(status, error[0]);
      }
    } finally {
      c.configFree(config[0]);
    }
    const store = new Store();
    store.#handle = handle[0];
    return store;
  }

  /**
   * Stores a record durably. Resolves to false if the store level left it out.
   * @param {object | string} record as JSON text, it can hold integers past 2^53
   */
  async put(record) {
    const bytes = Buffer.from(typeof record === 'string' ? text(record) : JSON.stringify(record));
    return (await this.#submit(c.put, bytes, bytes.length, 0)).count > 0;
  }

  /** @type {(namespace: string, id: string) => Promise<Result>} */
  async get(namespace, id) {
    return this.#submit(c.get, text(namespace), text(id), 0);
  }

  /** @type {(namespace: string, id: string) => Promise<void>} */
  async delete(namespace, id) {
    await this.#submit(c.delete, text(namespace), text(id));
  }

  /**
   * Newest first. The terms are those of actstore_query_set, such as { since: '15m' }.
   * @type {(namespace: string, terms?: Terms) => Promise<Result>}
   */
  async list(namespace, terms = {}) {
    return this.#query(c.list, namespace, terms);
  }

  /** @type {(namespace: string, terms?: Terms) => Promise<number>} */
  async count(namespace, terms = {}) {
    return (await this.#query(c.count, namespace, terms)).count;
  }

  /** Refuses new operations and lets those in flight finish. Closing twice is harmless. */
  async close() {
    this.#closing ??= c.close(this.#handle);
    this.#handle = null;
    await this.#closing;
  }

  /** @type {(func: Function, namespace: string, terms: Terms) => Promise<Result>} */
  #query(func, namespace, terms) {
    const query = [null];
    call(c.queryNew, text(namespace), query);
    try {
      setAll(c.querySet, query[0], terms);
      return this.#submit(func, query[0]);
    } finally {
      c.queryFree(query[0]);
    }
  }

  /** @type {(func: Function, ...args: unknown[]) => Promise<Result>} */
  #submit(func, ...args) {
    if (this.#handle === null) {
      throw new ActstoreError('closed', 'the store is closed');
    }
    const id = ++lastId;
    call(func, this.#handle, ...args, callback, id, null);
    keepAlive.ref();
    return new Promise((resolve, reject) => pending.set(id, { resolve, reject }));
  }
}
