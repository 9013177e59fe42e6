// An actstore_stream as an async iterable.
import { ActstoreError } from './errors.mjs';
import { addon } from './native.mjs';

/** @import { NativeStream } from './addon.js' */
/** @import { Handle } from './handle.mjs' */
/** @import { Result } from './result.mjs' */
/** @import * as Types from './types.js' */

/** A stream holds only memory, so one that is dropped is freed without a warning.
 * @implements {Types.Stream<any>} */
export class Stream {
  #owner;
  #stream;
  #signal;
  #interval;
  #closed = false;
  #reading = false;
  #caughtUp = false;
  /** Cuts short the pause or the fetch that is under way. */
  #interrupt = () => {};
  /** @type {string | undefined} */
  #token;

  /**
   * @param {{store: object, handle: Handle}} owner the Store is held so that it stays open
   * @param {NativeStream} stream
   * @param {AbortSignal | undefined} signal
   * @param {number} [interval] between rounds, for a follower
   */
  constructor(owner, stream, signal, interval) {
    this.#owner = owner;
    this.#stream = stream;
    this.#signal = signal;
    this.#interval = interval;
    this.#token = this.#place();
  }

  get token() {
    return this.#token;
  }

  [Symbol.asyncIterator]() {
    return this.#read((batch) => batch.json());
  }

  batches() {
    return this.#read((batch) => [batch]);
  }

  close() {
    if (!this.#closed) {
      this.#closed = true;
      this.#interrupt();
      addon.freeStream(this.#stream);
    }
  }

  /**
   * The token moves on with the last item of a batch, so it never passes what is yet to be given.
   * @template T
   * @param {(batch: Result) => T[]} split
   * @returns {AsyncGenerator<T, void>}
   */
  async *#read(split) {
    if (this.#closed) {
      throw new ActstoreError('closed', 'the stream is closed');
    }
    if (this.#reading) {
      throw new ActstoreError('misuse', 'another loop is reading this stream');
    }
    this.#reading = true;
    let fetching = false;
    try {
      while (!this.#closed && !(this.#caughtUp && this.#interval === undefined)) {
        fetching = true;
        const batch = await this.#fetch();
        fetching = false;
        if (!batch || this.#closed) {
          return;
        }
        this.#caughtUp = batch.more === 'no';
        const place = this.#place();
        const items = split(batch);
        for (const item of items.slice(0, -1)) {
          yield item;
          if (this.#closed) {
            return;
          }
        }
        this.#token = place;
        if (items.length > 0) {
          yield items[items.length - 1];
        }
      }
    } finally {
      this.#reading = false;
      if (!fetching) {
        this.close();
      }
    }
  }

  /** Gives null if the stream was closed meanwhile. */
  async #fetch() {
    this.#signal?.throwIfAborted();
    const controller = new AbortController();
    const interrupt = () => controller.abort(this.#signal?.reason);
    this.#interrupt = interrupt;
    this.#signal?.addEventListener('abort', interrupt);
    try {
      if (this.#caughtUp) {
        await new Promise((resolve) => {
          const timer = setTimeout(resolve, this.#interval);
          controller.signal.onabort = () => resolve(clearTimeout(timer));
        });
      }
      return await this.#owner.handle.run((handle) => addon.streamNext(handle, this.#stream),
        controller.signal);
    } catch (error) {
      if (this.#closed) {
        return null;
      }
      throw error;
    } finally {
      this.#signal?.removeEventListener('abort', interrupt);
    }
  }

  #place() {
    return this.#interval === undefined ? undefined : addon.streamToken(this.#stream);
  }
}
