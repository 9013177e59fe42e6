// An open actstore_store, and the operations that it is running or that wait for room in it.
//
// The library never calls JavaScript. It reports to an actstore_queue, whose pipe the event loop
// watches. So a busy loop does not hold up the store, and a worker may be terminated under it.
import { Socket } from 'node:net';
import { text, whole } from './arguments.mjs';
import { ActstoreError } from './errors.mjs';
import {
  EVENT, TO_QUEUE, c, call, check, defaultOf, duplicate, newOut, newVariable, obtain, own,
  pointerAt, readError, readEvent,
} from './native.mjs';
import { Result } from './result.mjs';

/** @import { Pairs } from './arguments.mjs' */
/** @import { Pointer } from './native.mjs' */
/** @import { Callbacks } from './types.js' */

/**
 * Calls an _async function, by giving it and its own arguments to `submit`.
 * @typedef {(submit: (func: Function, ...args: unknown[]) => void, store: Pointer) => void} Start
 */

/**
 * @typedef {object} Operation
 * @property {Start | null} start null once it waits no longer
 * @property {bigint} ticket 0 until it has started
 * @property {AbortSignal | undefined} signal
 * @property {(result: Result) => void} resolve
 * @property {(error: unknown) => void} reject
 * @property {Operation | null} next in the line of those that wait
 */

const LEVELS = /** @type {const} */ (['error', 'warning', 'info']);
const DEFAULT_ROOM = defaultOf('queue.max');

export class Handle {
  location = '';
  /** @type {Pointer} */
  #store = null;
  /** @type {Pointer} */
  #queue = null;
  /** Holds the store too, where Node's cleanup finds it even in the middle of opening. */
  #variable;
  /** @type {Socket | undefined} */
  #pipe;
  #callbacks;
  #releases;

  /** The library's queue.max. */
  #room = 0;
  /** @type {Map<bigint, Operation>} by ticket */
  #running = new Map();
  /** @type {Operation | null} */
  #firstWaiting = null;
  /** @type {Operation | null} */
  #lastWaiting = null;
  /** A burst may share one signal, and Node warns of more than ten listeners on it.
   * @type {Map<AbortSignal, Set<Operation>>} */
  #bySignal = new Map();

  /** @type {Promise<void> | undefined} */
  #closing;
  #onIdle = () => {};

  /** @param {Callbacks} callbacks */
  constructor(callbacks) {
    this.#callbacks = callbacks;
    this.#variable = newVariable();
    this.#releases = [own.memory(this.#variable), own.store(this.#variable)];
  }

  /** @param {Pairs} settings */
  async open(settings) {
    let freeConfig = () => {};
    try {
      this.#watchQueue();
      const config = obtain(c.configNew);
      freeConfig = own.config(config);
      for (const [key, value] of settings) {
        call(c.configSet, config, key, value);
      }
      const { log, token } = this.#callbacks;
      c.configSetQueue(config, this.#queue, (log ? EVENT.log : 0) | (token ? EVENT.token : 0));
      const error = newOut();
      await c.open(config, this.#variable, error);
      check(error[0]);
    } catch (error) {
      this.#release();
      throw error;
    } finally {
      freeConfig();
    }
    this.#store = pointerAt(this.#variable);
    this.location = c.location(this.#store);
    // The library has accepted the value, so it is digits, perhaps with blanks or quotes around.
    this.#room = Number((new Map(settings).get('queue.max') ?? DEFAULT_ROOM).replace(/\D/g, ''));
  }

  /** The native store, for a call that does not wait. */
  get store() {
    if (this.#closing) {
      throw new ActstoreError('closed', 'the store is closed');
    }
    return this.#store;
  }

  /**
   * @param {Start} start is called once there is room
   * @param {AbortSignal | undefined} signal
   * @param {boolean} needsRoom false for what the library accepts even when it is full
   * @returns {Promise<Result>}
   */
  run(start, signal, needsRoom = true) {
    return new Promise((resolve, reject) => {
      void this.store;
      signal?.throwIfAborted();
      /** @type {Operation} */
      const operation = { start, ticket: 0n, signal, resolve, reject, next: null };
      this.#listen(operation);
      if (!needsRoom || (!this.#firstWaiting && this.#running.size < this.#room)) {
        this.#start(operation);
      } else if (this.#firstWaiting && this.#lastWaiting) {
        this.#lastWaiting = this.#lastWaiting.next = operation;
      } else {
        this.#lastWaiting = this.#firstWaiting = operation;
      }
    });
  }

  cancelAll() {
    for (let operation; (operation = this.#takeWaiting());) {
      this.#fail(operation, new ActstoreError('cancelled', 'the operation was cancelled'));
    }
    c.cancel(this.#store, 0);
  }

  close() {
    return (this.#closing ??= this.#close());
  }

  async #close() {
    if (this.#running.size > 0) {
      await new Promise((resolve) => (this.#onIdle = () => resolve(undefined)));
    }
    this.#store = null;
    await c.abandon(this.#variable);
    this.#release();
  }

  /** A socket closes its descriptor, so it gets a copy. */
  #watchQueue() {
    this.#queue = obtain(c.queueNew);
    this.#releases.push(own.queue(this.#queue));
    const onread = { buffer: Buffer.alloc(8), callback: () => this.#drain() };
    const fd = duplicate(c.queueFd(this.#queue));
    this.#pipe = new Socket(/** @type {object} */ ({ fd, writable: false, onread })).unref();
  }

  #release() {
    if (this.#pipe) {
      this.#drain(); // for the last of the log
      this.#pipe.destroy();
    }
    this.#releases.reverse().forEach((release) => release());
  }

  /** None of the caller's code runs inside this, so nothing changes under it. */
  #drain() {
    for (let lent; (lent = obtain(c.queueNext, this.#queue, 0));) {
      const event = readEvent(lent);
      if (event.kind === EVENT.done) {
        this.#finish(event);
      } else if (event.kind === EVENT.log) {
        queueMicrotask(() => this.#callbacks.log?.(LEVELS[event.level], event.message));
      } else if (event.kind === EVENT.token) {
        queueMicrotask(() => this.#giveToken());
      }
    }
    for (let next; this.#running.size < this.#room && (next = this.#takeWaiting());) {
      this.#start(next);
    }
    if (this.#running.size === 0) {
      this.#pipe?.unref(); // operations keep the process alive, and an idle store does not
      this.#onIdle();
    }
  }

  #takeWaiting() {
    for (let operation; (operation = this.#firstWaiting);) {
      this.#firstWaiting = operation.next;
      operation.next = null;
      if (operation.start) {
        return operation;
      }
    }
    return (this.#lastWaiting = null);
  }

  /** @param {Operation} operation */
  #start(operation) {
    try {
      operation.start?.((func, ...args) => {
        operation.ticket = obtain(func, ...args, TO_QUEUE, this.#queue);
      }, this.#store);
    } catch (error) {
      this.#fail(operation, error);
      return;
    }
    operation.start = null;
    this.#running.set(operation.ticket, operation);
    this.#pipe?.ref();
  }

  /** @param {{ticket: bigint, result: Pointer, error: Pointer}} event */
  #finish({ ticket, result, error }) {
    const operation = /** @type {Operation} */ (this.#running.get(ticket));
    this.#running.delete(ticket);
    try {
      if (error) {
        const failure = readError(error);
        const { signal } = operation;
        throw failure.status === 'cancelled' && signal?.aborted ? signal.reason : failure;
      }
      operation.resolve(new Result(result));
      this.#stopListening(operation);
    } catch (failure) {
      this.#fail(operation, failure);
    }
  }

  /** @type {(operation: Operation, error: unknown) => void} */
  #fail(operation, error) {
    operation.start = null;
    this.#stopListening(operation);
    operation.reject(error);
  }

  /** @param {Operation} operation */
  #listen(operation) {
    const { signal } = operation;
    if (signal) {
      signal.addEventListener('abort', this.#onAbort); // adding it again does nothing
      this.#bySignal.set(signal, (this.#bySignal.get(signal) ?? new Set()).add(operation));
    }
  }

  /** @param {Operation} operation */
  #stopListening(operation) {
    const { signal } = operation;
    const sharers = signal && this.#bySignal.get(signal);
    if (signal && sharers?.delete(operation) && sharers.size === 0) {
      this.#bySignal.delete(signal);
      signal.removeEventListener('abort', this.#onAbort);
    }
  }

  /** An operation that has started settles when the library says how it ended.
   * @param {globalThis.Event} event */
  #onAbort = (event) => {
    const signal = /** @type {AbortSignal} */ (event.target);
    for (const operation of this.#bySignal.get(signal) ?? []) {
      if (operation.ticket) {
        c.cancel(this.#store, operation.ticket);
      } else {
        this.#fail(operation, signal.reason);
      }
    }
  };

  async #giveToken() {
    let [token, expires] = [/** @type {string | null} */ (null), 0];
    try {
      const given = await this.#callbacks.token?.();
      if (given) {
        expires = whole('expiresOnTimestamp', given.expiresOnTimestamp);
        token = text('token', given.token);
      }
    } catch (error) {
      // The operations only learn that there is no token, so the cause is told here.
      const message = `the token callback failed: ${error}`;
      const { log = () => process.emitWarning(message, 'ActstoreWarning') } = this.#callbacks;
      queueMicrotask(() => log('error', message));
    }
    c.giveToken(this.#store, token, expires);
  }
}
