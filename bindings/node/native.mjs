// What we use of actstore.h, and of the process that has loaded it.
import { promisify } from 'node:util';
import koffi from 'koffi';
import { ActstoreError } from './errors.mjs';

/** @typedef {bigint | null} Pointer */

function load() {
  try {
    return koffi.load('libactstore.so.0');
  } catch (cause) {
    throw new Error('cannot load libactstore.so.0: install actstore and run ldconfig, or name its '
      + 'folder in LD_LIBRARY_PATH', { cause });
  }
}

const library = load();
const OUT = koffi.out('void **');
const ASYNC = ['uintptr_t', 'void *', koffi.out('uint64_t *'), OUT];

/** @type {(name: string, result: string, ...types: Parameters<typeof koffi.type>[0][]) => any} */
const declare = (name, result, ...types) => library.func(`actstore_${name}`, result, types);
export const c = {
  statusName: declare('status_name', 'str', 'int32_t'),
  errorStatus: declare('error_status', 'int32_t', 'void *'),
  errorMessage: declare('error_message', 'str', 'void *'),
  errorRetriable: declare('error_retriable', 'int', 'void *'),
  errorFree: declare('error_free', 'void', 'void *'),

  configNew: declare('config_new', 'int32_t', OUT, OUT),
  configSet: declare('config_set', 'int32_t', 'void *', 'str', 'str', OUT),
  configSetQueue: declare('config_set_queue', 'void', 'void *', 'void *', 'uint32_t'),
  configDescribe: declare('config_describe', 'int', 'size_t', OUT, OUT, OUT),
  configFree: declare('config_free', 'void', 'void *'),

  queueNew: declare('queue_new', 'int32_t', OUT, OUT),
  queueFd: declare('queue_fd', 'int', 'void *'),
  queueNext: declare('queue_next', 'int32_t', 'void *', 'int64_t', OUT, OUT),
  queueFree: declare('queue_free', 'void', 'void *'),

  queryNew: declare('query_new', 'int32_t', 'str', OUT, OUT),
  querySet: declare('query_set', 'int32_t', 'void *', 'str', 'str', OUT),
  queryFree: declare('query_free', 'void', 'void *'),

  resultJson: declare('result_json', 'void *', 'void *', koffi.out('size_t *')),
  resultItem: declare('result_item', 'void *', 'void *', 'size_t', 'void *'),
  resultCount: declare('result_count', 'uint64_t', 'void *'),
  resultMore: declare('result_more', 'int32_t', 'void *'),
  resultCursor: declare('result_cursor', 'str', 'void *'),
  resultSource: declare('result_source', 'int32_t', 'void *'),
  resultReason: declare('result_reason', 'str', 'void *'),
  resultExplanation: declare('result_explanation', 'str', 'void *'),
  resultCharge: declare('result_charge', 'double', 'void *'),

  // These two may wait for a disk, so they run on a thread of Node's pool.
  open: promisify(declare('open', 'int32_t', 'void *', OUT, OUT).async),
  close: promisify(declare('close', 'int32_t', 'void *').async),
  location: declare('location', 'str', 'void *'),
  cancel: declare('cancel', 'void', 'void *', 'uint64_t'),
  giveToken: declare('give_token', 'void', 'void *', 'str', 'int64_t'),
  setKey: declare('set_key', 'int32_t', 'void *', 'str', OUT),
  setClock: declare('set_clock', 'int32_t', 'void *', 'int64_t', OUT),

  init: declare('init_async', 'int32_t', 'void *', ...ASYNC),
  put: declare('put_async', 'int32_t', 'void *', 'void *', 'size_t', 'uint32_t', ...ASYNC),
  get: declare('get_within_async', 'int32_t', 'void *', 'str', 'str', 'int32_t', 'size_t',
    'int64_t', ...ASYNC),
  delete: declare('delete_async', 'int32_t', 'void *', 'str', 'str', ...ASYNC),
  list: declare('list_async', 'int32_t', 'void *', 'void *', ...ASYNC),
  count: declare('count_async', 'int32_t', 'void *', 'void *', ...ASYNC),
  stats: declare('stats_async', 'int32_t', 'void *', 'void *', ...ASYNC),
  tree: declare('tree_async', 'int32_t', 'void *', 'void *', 'str', ...ASYNC),
  metrics: declare('metrics_async', 'int32_t', 'void *', 'int32_t', ...ASYNC),

  follow: declare('follow', 'int32_t', 'void *', 'void *', 'str', OUT, OUT),
  export: declare('export', 'int32_t', 'void *', 'str', OUT, OUT),
  listAll: declare('list_all', 'int32_t', 'void *', 'void *', OUT, OUT),
  streamNext: declare('stream_next_async', 'int32_t', 'void *', ...ASYNC),
  streamToken: declare('stream_token', 'int32_t', 'void *', OUT, OUT),
  streamFree: declare('stream_free', 'void', 'void *'),
};

export const TO_QUEUE = 1;
export const EVENT = { done: 1, log: 2, token: 4 };
export const Event = koffi.struct({
  kind: 'int32_t',
  level: 'int32_t',
  message: 'str',
  store: 'void *',
  ticket: 'uint64_t',
  result: 'void *',
  error: 'void *',
});

/** @type {(error: Pointer) => ActstoreError} */
export function readError(error) {
  return new ActstoreError(c.statusName(c.errorStatus(error)), c.errorMessage(error),
    c.errorRetriable(error) !== 0);
}

/** Throws, and frees, the error of a call that failed.
 * @type {(error: Pointer) => void} */
export function check(error) {
  if (error !== null) {
    const failure = readError(error);
    c.errorFree(error);
    throw failure;
  }
}

/** Calls a function whose last parameter is its error.
 * @type {(func: Function, ...args: unknown[]) => void} */
export function call(func, ...args) {
  const error = [null];
  func(...args, error);
  check(error[0]);
}

/** Calls a function that ends with an out-pointer and an error, and gives what it wrote.
 * @type {(func: Function, ...args: unknown[]) => any} */
export function obtain(func, ...args) {
  const out = [null];
  call(func, ...args, out);
  return out[0];
}

/** @type {(setting: string) => string} */
export function defaultOf(setting) {
  const [key, value] = [[null], [null]];
  for (let index = 0; c.configDescribe(index, key, value, [null]); index++) {
    if (koffi.decode.string(key[0]) === setting) {
      return koffi.decode.string(value[0]);
    }
  }
  throw new Error(`libactstore has no setting ${setting}`);
}

const host = koffi.load(null);
const fcntl = host.func('int fcntl(int, int, ...)');
const addCleanupHook = host.func('int napi_add_env_cleanup_hook(void *, void *, void *)');
const removeCleanupHook = host.func('int napi_remove_env_cleanup_hook(void *, void *, void *)');
const F_DUPFD_CLOEXEC = 1030;

/** @type {(descriptor: number) => number} */
export function duplicate(descriptor) {
  const copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 'int', 3);
  if (copy < 0) {
    throw new ActstoreError('unavailable', 'the process has too many open files', true);
  }
  return copy;
}

/**
 * Has Node call the C function `name` on `object` when this thread ends. A worker that is
 * terminated runs no more JavaScript, so nothing else could release what it held.
 * @type {(name: string, object: Pointer) => () => void} gives a function that undoes this
 */
export function atThreadEnd(name, object) {
  const func = library.symbol(`actstore_${name}`);
  addCleanupHook(koffi.node.env, func, object);
  return () => removeCleanupHook(koffi.node.env, func, object);
}
