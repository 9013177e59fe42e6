// What the C code in addon/ gives to this package. A failure throws, or rejects with, the class that
// useErrorClass was given.
import type { ActstoreError } from './errors.mjs';

/** A store and its queue. It is closed when it is collected, or when its thread ends. */
export interface NativeHandle { readonly native: 'handle' }
/** It is freed in the same way. */
export interface NativeStream { readonly native: 'stream' }

type Pairs = [key: string, value: string][];
/** Names an operation in its event, and for `cancel`. */
type Ticket = number;

/** The numbers are the constants of actstore.h. */
export interface NativeResult {
  /** A long array comes in pieces, without its brackets and the commas between them. */
  json: string | string[];
  count: number;
  more: number;
  cursor: string | undefined;
  source: number;
  reason: string;
  explanation: string;
  charge: number;
}

export type DoneEvent = { kind: 1, ticket: Ticket } & (NativeResult | { error: ActstoreError });
export type Event = DoneEvent | { kind: 2, level: number, message: string } | { kind: 4 };

export interface Addon {
  readonly defaults: Record<string, string>;
  useErrorClass(error: typeof ActstoreError): void;

  newHandle(): NativeHandle;
  /** A descriptor that is readable while events wait. The caller closes it. */
  copyPipe(handle: NativeHandle): number;
  nextEvent(handle: NativeHandle): Event | undefined;
  releaseQueue(handle: NativeHandle): void;
  /** `kinds` are those of the events to send, as bits. Gives the store's location. */
  open(handle: NativeHandle, settings: Pairs, kinds: number): Promise<string>;
  close(handle: NativeHandle): Promise<unknown>;
  cancel(handle: NativeHandle, ticket: Ticket): void;
  giveToken(handle: NativeHandle, token: string | null, expiresMs: number): void;
  setKey(handle: NativeHandle, key: string): void;
  setClock(handle: NativeHandle, nowMs: number): void;

  init(handle: NativeHandle): Ticket;
  put(handle: NativeHandle, json: Buffer, flags: number): Ticket;
  get(handle: NativeHandle, namespace: string, id: string, part: number, maxBytes: number,
    waitMs: number): Ticket;
  delete(handle: NativeHandle, namespace: string, id: string): Ticket;
  list(handle: NativeHandle, namespace: string, terms: Pairs): Ticket;
  count(handle: NativeHandle, namespace: string, terms: Pairs): Ticket;
  stats(handle: NativeHandle, namespace: string, terms: Pairs): Ticket;
  tree(handle: NativeHandle, namespace: string, terms: Pairs, id: string): Ticket;
  metrics(handle: NativeHandle, format: number): Ticket;

  follow(handle: NativeHandle, namespace: string, terms: Pairs, token: string | null): NativeStream;
  listAll(handle: NativeHandle, namespace: string, terms: Pairs): NativeStream;
  export(handle: NativeHandle, namespace: string | null): NativeStream;
  streamNext(handle: NativeHandle, stream: NativeStream): Ticket;
  streamToken(stream: NativeStream): string;
  freeStream(stream: NativeStream): void;
}
