// What we use of actstore.h, and of the process that has loaded it.
//
// koffi aborts the process if a worker is terminated while it makes or fills a JavaScript object.
// So after this module has loaded, only numbers, strings and typed arrays may cross: no struct, and
// no array for an out-pointer.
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
const OUT = 'void *';
const ASYNC = ['uintptr_t', 'void *', OUT, OUT];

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

  queueNew: declare('queue_new', 'int32_t', OUT, OUT),
  queueFd: declare('queue_fd', 'int', 'void *'),
  queueNext: declare('queue_next', 'int32_t', 'void *', 'int64_t', OUT, OUT),

  queryNew: declare('query_new', 'int32_t', 'str', OUT, OUT),
  querySet: declare('query_set', 'int32_t', 'void *', 'str', 'str', OUT),
  queryFree: declare('query_free', 'void', 'void *'),

  resultJson: declare('result_json', 'void *', 'void *', OUT),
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
  abandon: promisify(declare('abandon', 'void', 'void *').async),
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
};

export const TO_QUEUE = 1;
export const EVENT = { done: 1, log: 2, token: 4 };
const Event = koffi.struct({
  kind: 'int32_t',
  level: 'int32_t',
  message: 'str',
  store: 'void *',
  ticket: 'uint64_t',
  result: 'void *',
  error: 'void *',
});
const [KIND, LEVEL, MESSAGE, TICKET, RESULT, ERROR] =
  ['kind', 'level', 'message', 'ticket', 'result', 'error']
    .map((member) => BigInt(koffi.offsetof(Event, member)));

/** Gives 0n for NULL.
 * @type {(address: bigint) => bigint} */
export const pointerAt = (address) => BigInt(koffi.decode.ulong(address));

/** @param {bigint} event */
export function readEvent(event) {
  const kind = koffi.decode.int32(event + KIND);
  return {
    kind,
    level: koffi.decode.int32(event + LEVEL),
    message: kind === EVENT.log ? koffi.decode.string(pointerAt(event + MESSAGE)) : '',
    ticket: BigInt(koffi.decode.uint64(event + TICKET)),
    result: pointerAt(event + RESULT),
    error: pointerAt(event + ERROR),
  };
}

/** A place for C to write a pointer, a size or a ticket. 32-bit machines write its low half. */
export const newOut = () => new BigUint64Array(1);
const [out, errorOut] = [newOut(), newOut()];

/** @type {(error: Pointer) => ActstoreError} */
export function readError(error) {
  return new ActstoreError(c.statusName(c.errorStatus(error)), c.errorMessage(error),
    c.errorRetriable(error) !== 0);
}

/** Throws, and frees, the error of a call that failed.
 * @type {(error: Pointer) => void} */
export function check(error) {
  if (error) {
    const failure = readError(error);
    c.errorFree(error);
    throw failure;
  }
}

/** Calls a function whose last parameter is its error.
 * @type {(func: Function, ...args: unknown[]) => void} */
export function call(func, ...args) {
  errorOut[0] = 0n;
  func(...args, errorOut);
  check(errorOut[0]);
}

/** Calls a function that ends with an out-pointer and an error, and gives what it wrote.
 * @type {(func: Function, ...args: unknown[]) => bigint} */
export function obtain(func, ...args) {
  out[0] = 0n;
  call(func, ...args, out);
  return out[0];
}

/** @type {(setting: string) => string} */
export function defaultOf(setting) {
  const [key, value] = [newOut(), newOut()];
  for (let index = 0; c.configDescribe(index, key, value, newOut()); index++) {
    if (koffi.decode.string(key[0]) === setting) {
      return koffi.decode.string(value[0]);
    }
  }
  throw new Error(`libactstore has no setting ${setting}`);
}

const host = koffi.load(null);
const fcntl = host.func('int fcntl(int, int, int)');
const addCleanupHook = host.func('int napi_add_env_cleanup_hook(void *, void *, void *)');
const removeCleanupHook = host.func('int napi_remove_env_cleanup_hook(void *, void *, void *)');
const F_DUPFD_CLOEXEC = 1030;

/** @type {(descriptor: number) => number} */
export function duplicate(descriptor) {
  const copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
  if (copy < 0) {
    throw new ActstoreError('unavailable', 'the process has too many open files', true);
  }
  return copy;
}

/**
 * Makes an owner for one kind of object, from the C function that releases it. Given an object, the
 * owner gives a function that releases it. Failing that, Node does when this thread ends, newest
 * first. A worker that is terminated runs no more JavaScript, so nothing else could.
 * @type {(from: typeof library, name: string) => (object: Pointer) => () => void}
 */
function owner(from, name) {
  const [address, release] = [from.symbol(name), from.func(name, 'void', ['void *'])];
  return (object) => {
    addCleanupHook(koffi.node.env, address, object);
    return () => {
      removeCleanupHook(koffi.node.env, address, object);
      release(object);
    };
  };
}

export const own = {
  config: owner(library, 'actstore_config_free'),
  queue: owner(library, 'actstore_queue_free'),
  stream: owner(library, 'actstore_stream_free'),
  store: owner(library, 'actstore_abandon'),
  memory: owner(host, 'free'),
};

const calloc = host.func('void *calloc(size_t, size_t)');

/** A pointer variable in native memory, which is NULL. Give it to own.memory.
 * @type {() => bigint} */
export function newVariable() {
  const variable = calloc(1, BigUint64Array.BYTES_PER_ELEMENT);
  if (variable === null) {
    throw new ActstoreError('no_memory', 'out of memory');
  }
  return variable;
}
