// An open actstore_store, and the operations that it is running or that wait for room in it.
//
// The library never calls JavaScript. It reports to an actstore_queue, whose pipe the event loop
// watches. So a busy loop does not hold up the store, and a worker may be terminated under it.
import { Socket } from 'node:net';
import { text, whole } from './arguments.mjs';
import { ActstoreError } from './errors.mjs';
import { addon } from './native.mjs';
import { Result } from './result.mjs';

/** @import { DoneEvent, NativeHandle } from './addon.js' */
/** @import { Pairs } from './arguments.mjs' */
/** @import { Callbacks } from './types.js' */

/** Submits an operation, and gives its ticket.
 * @typedef {(handle: NativeHandle) => number} Start */

/**
 * @typedef {object} Operation
 * @property {Start | null} start null once it waits no longer
 * @property {number} ticket 0 until it has started
 * @property {AbortSignal | undefined} signal
 * @property {(result: Result) => void} resolve
 * @property {(error: unknown) => void} reject
 * @property {Operation | null} next in the line of those that wait
 */

const LEVELS = /** @type {const} */ (['error', 'warning', 'info']);
const EVENT = /** @type {const} */ ({ done: 1, log: 2, token: 4 });

export class Handle {
  location = '';
  #native = addon.newHandle();
  #pipe = this.#watchQueue();
  #callbacks;

  /** The library's queue.max. */
  #room = 0;
  /** @type {Map<number, Operation>} by ticket */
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
  }

  /** @param {Pairs} settings */
  async open(settings) {
    const { log, token } = this.#callbacks;
    const kinds = (log ? EVENT.log : 0) | (token ? EVENT.token : 0);
    try {
      this.location = await addon.open(this.#native, settings, kinds);
    } catch (error) {
      this.#release();
      throw error;
    }
    // The library has accepted the value, so it is digits, perhaps with blanks or quotes around.
    const room = new Map(settings).get('queue.max') ?? addon.defaults['queue.max'];
    this.#room = Number(room.replace(/\D/g, ''));
  }

  /** For a call that does not wait. */
  get native() {
    if (this.#closing) {
      throw new ActstoreError('closed', 'the store is closed');
    }
    return this.#native;
  }

  /**
   * @param {Start} start is called once there is room
   * @param {AbortSignal | undefined} signal
   * @param {boolean} needsRoom false for what the library accepts even when it is full
   * @returns {Promise<Result>}
   */
  run(start, signal, needsRoom = true) {
    return new Promise((resolve, reject) => {
      void this.native;
      signal?.throwIfAborted();
      /** @type {Operation} */
      const operation = { start, ticket: 0, signal, resolve, reject, next: null };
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
    addon.cancel(this.#native, 0);
  }

  close() {
    return (this.#closing ??= this.#close());
  }

  async #close() {
    if (this.#running.size > 0) {
      await new Promise((resolve) => (this.#onIdle = () => resolve(undefined)));
    }
    await addon.close(this.#native);
    this.#release();
  }

  #watchQueue() {
    const onread = { buffer: Buffer.alloc(8), callback: () => this.#drain() };
    const fd = addon.copyPipe(this.#native);
    return new Socket(/** @type {object} */ ({ fd, writable: false, onread })).unref();
  }

  #release() {
    this.#drain(); // for the last of the log
    this.#pipe.destroy();
    addon.releaseQueue(this.#native);
  }

  /** None of the caller's code runs inside this, so nothing changes under it. */
  #drain() {
    for (let event; (event = addon.nextEvent(this.#native));) {
      if (event.kind === EVENT.done) {
        this.#finish(event);
      } else if (event.kind === EVENT.log) {
        const { level, message } = event;
        queueMicrotask(() => this.#callbacks.log?.(LEVELS[level], message));
      } else if (event.kind === EVENT.token) {
        queueMicrotask(() => this.#giveToken());
      }
    }
    for (let next; this.#running.size < this.#room && (next = this.#takeWaiting());) {
      this.#start(next);
    }
    if (this.#running.size === 0) {
      this.#pipe.unref(); // operations keep the process alive, and an idle store does not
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
      operation.ticket = /** @type {Start} */ (operation.start)(this.#native);
    } catch (error) {
      this.#fail(operation, error);
      return;
    }
    operation.start = null;
    this.#running.set(operation.ticket, operation);
    this.#pipe.ref();
  }

  /** @param {DoneEvent} event */
  #finish(event) {
    const operation = /** @type {Operation} */ (this.#running.get(event.ticket));
    this.#running.delete(event.ticket);
    if ('error' in event) {
      const [{ error }, { signal }] = [event, operation];
      this.#fail(operation, error.status === 'cancelled' && signal?.aborted ? signal.reason : error);
    } else {
      this.#stopListening(operation);
      operation.resolve(new Result(event));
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
        addon.cancel(this.#native, operation.ticket);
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
    addon.giveToken(this.#native, token, expires);
  }
}
