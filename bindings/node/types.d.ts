/// <reference lib="esnext.disposable" />

/** Later versions may add names. */
export type Status =
  | 'not_found' | 'conflict' | 'invalid' | 'timeout' | 'closed' | 'cancelled' | 'busy'
  | 'throttled' | 'unavailable' | 'denied' | 'setup' | 'too_large' | 'full' | 'corrupt'
  | 'no_memory' | 'misuse' | 'unfinished' | (string & {});

export class ActstoreError extends Error {
  constructor(status: Status, message: string, retriable?: boolean);
  readonly status: Status;
  /** Whether the same call may succeed later. Repeating any operation is safe. */
  readonly retriable: boolean;
}

/** A search used up its budget, so its answer may lack matches. */
export class UnfinishedError extends ActstoreError {
  constructor(partial: Result);
  /** What it found. Its cursor, if it has one, goes on where the search stopped. */
  readonly partial: Result;
}

export class Result<T = any> {
  private constructor();
  /** The answer as JSON, with every number as it was stored. */
  readonly text: string;
  /** Records listed, counted, fetched, stored or deleted. */
  readonly count: number;
  /** Whether records follow. 'unknown' means that telling would have cost more. */
  readonly more: 'no' | 'yes' | 'unknown' | 'unfinished';
  /** The `cursor` of the next page, if there is one. */
  readonly cursor: string | undefined;
  /** Who answered. */
  readonly source: 'view' | 'primary' | 'both' | 'none';
  /** Why, as a stable word such as 'view_complete', and as a sentence. */
  readonly reason: string;
  readonly explanation: string;
  /** The request units that Cosmos DB charged. 0 on SQLite. */
  readonly charge: number;
  /** JSON.parse rounds integers past 2^53; where they matter, parse `text` another way. */
  json(): T;
}

interface Common {
  namespace: string;
  name: string;
  activationId: string;
  version: string;
  publish: boolean;
  start: number;
  /** A trigger has no end and no duration. */
  end?: number;
  duration?: number;
  cause?: string;
  annotations: { key: string; value: any }[];
}

export interface Summary extends Common {
  statusCode: number;
}

/** A whole record, as OpenWhisk's REST API gives it. */
export interface Activation extends Common {
  subject: string;
  logs: string[];
  response: { status: string; success: boolean; result?: any; size?: number };
}

/** A whole record, as OpenWhisk keeps it in a database. */
export interface StoredActivation extends Common {
  subject: string;
  logs: string[];
  response: { statusCode: number; result?: any; size?: number };
}

/** A member that is `missing` or `unread` has an id, but no summary. */
export interface Tree extends Partial<Summary> {
  activationId: string;
  children?: Tree[];
  missing?: true;
  unread?: true;
  rule?: any;
  failedRules?: any[];
}

export interface Statistics {
  name: string;
  count: number;
  failures: number;
  coldStarts: number;
  p50: number | null;
  p95: number | null;
  p99: number | null;
  timeline: { start: number; step: number; count: number[]; failures: number[] };
}

export interface Abortable {
  /** Cancels the operation, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

export interface Bounded extends Abortable {
  /** Fail with 'too_large' rather than use more memory than about this. */
  maxBytes?: number | undefined;
}

/** A Date, epoch milliseconds, ISO-8601 with a zone, or an age such as '15m'. */
export type Moment = Date | number | bigint | string;

/** A filter that is null or undefined is left out. */
export interface Filter extends Bounded {
  /** 'action' or 'package/action'. */
  name?: string | null | undefined;
  package?: string | null | undefined;
  /** The id of their parent. */
  cause?: string | null | undefined;
  /** Literal text in a log line, or in a string of the result. */
  grep?: string | null | undefined;
  status?: 'success' | 'failure' | 'application_error' | 'developer_error' | 'internal_error'
    | 0 | 1 | 2 | 3 | null | undefined;
  /** Inclusive bounds on `start`. */
  since?: Moment | null | undefined;
  upto?: Moment | null | undefined;
}

export type Docs = boolean | 'stored';
export type Listed<D extends Docs> =
  D extends 'stored' ? StoredActivation : D extends true ? Activation : Summary;

export interface Query<D extends Docs = Docs> extends Filter {
  skip?: number | undefined;
  /** The size of a page: 30 by default, and 0 for the setting `limit.max`. */
  limit?: number | undefined;
  /** Whole records in place of summaries. */
  docs?: D | undefined;
  cursor?: string | null | undefined;
}

export interface FollowOptions extends Omit<Filter, 'upto'> {
  /** The most records in a batch. */
  limit?: number | undefined;
  /** A stream's token, to resume from in place of `since`. */
  token?: string | null | undefined;
  /** Milliseconds between rounds; 1000 by default. */
  interval?: number | undefined;
}

export interface Parts {
  record: Activation;
  stored: StoredActivation;
  result: Activation['response'];
  logs: { logs: string[] };
}

export interface GetOptions<P extends keyof Parts = keyof Parts> extends Bounded {
  part?: P | undefined;
  /** Milliseconds to wait for a missing record to be stored, by any process. */
  wait?: number | undefined;
}

/** With `details`, an operation that gives a plain value gives its whole Result instead. */
export interface Detailed<B extends boolean = boolean> extends Abortable {
  details?: B | undefined;
}
export type Detail<B extends boolean, Plain> = B extends true ? Result : Plain;

export interface PutOptions<B extends boolean = boolean> extends Detailed<B> {
  /** The caller waited, so `level.blocking` applies. */
  blocking?: boolean | undefined;
  /** Store it whatever the level. */
  extraLogging?: boolean | undefined;
  /** The namespace has storeActivations=false, so never store it. */
  optedOut?: boolean | undefined;
}

export interface AccessToken {
  token: string;
  /** Epoch milliseconds. */
  expiresOnTimestamp: number;
}

export interface Callbacks {
  /** Is told what an operator should know. */
  log?: ((level: 'error' | 'warning' | 'info', message: string) => void) | undefined;
  /** Gives an Entra ID token, as the getToken of a credential from @azure/identity does. */
  token?: (() => AccessToken | null | Promise<AccessToken | null>) | undefined;
}

export type Settings = Record<string, string | number | bigint | boolean | undefined>;

/**
 * Records, fetched a batch at a time. Leaving a loop over it closes it. A failure does not, and
 * loses nothing: loop again to go on.
 */
export interface Stream<T> extends AsyncIterable<T> {
  /** A follower's place. Resuming from it loses nothing that the loop has yet to be given. */
  readonly token: string | undefined;
  /** The same records in batches, each with its exact text and its charge. Some are empty. */
  batches(): AsyncGenerator<Result<T[]>, void>;
  /** Ends the loop that is reading. Closing twice is harmless. */
  close(): void;
}

/** A store belongs to the thread that opened it. Each worker opens its own. */
export class Store {
  private constructor();

  /** @param connection a SQLite path, ':memory:', or a Cosmos DB connection string */
  static open(connection: string, settings?: Settings, callbacks?: Callbacks): Promise<Store>;

  /** Tells people which store this is. It holds no key. */
  readonly location: string;

  /** Creates what is missing in the store, and describes it. */
  init(options?: Abortable): Promise<Result>;

  /**
   * Stores a record durably. Gives false if the store level left it out.
   * @param record as JSON text, it can hold integers past 2^53
   */
  put<B extends boolean = false>(record: object | string, options?: PutOptions<B>):
    Promise<Detail<B, boolean>>;

  get<P extends keyof Parts = 'record'>(namespace: string, id: string, options?: GetOptions<P>):
    Promise<Result<Parts[P]>>;

  delete<B extends boolean = false>(namespace: string, id: string, options?: Detailed<B>):
    Promise<Detail<B, void>>;

  /** One page, newest first. Like count, stats and tree, it may reject with UnfinishedError. */
  list<D extends Docs = false>(namespace: string, query?: Query<D>): Promise<Result<Listed<D>[]>>;

  count<B extends boolean = false>(namespace: string, query?: Query & Detailed<B>):
    Promise<Detail<B, number>>;

  /** A row for each action, or for each namespace if `namespace` is '*'. */
  stats(namespace: string, filter?: Filter): Promise<Result<Statistics[]>>;

  /** All that one trigger or sequence caused, from the id of any member. */
  tree(namespace: string, id: string, options?: Bounded): Promise<Result<Tree>>;

  /** Every page. It goes on after an unfinished one, so a page may be short or empty. */
  pages<D extends Docs = false>(namespace: string, query?: Query<D>):
    AsyncGenerator<Result<Listed<D>[]>, void>;

  /** Every match, whatever the limit, and with no budget. '*' is every namespace. */
  listAll<D extends Docs = false>(namespace: string, query?: Query<D>): Stream<Listed<D>>;

  /** Every record of a namespace, or of the store, in no particular order. */
  export(namespace?: string | null, options?: Abortable): Stream<StoredActivation>;

  /** The stored records from `since`, if that is given, then each record that arrives. */
  follow(namespace: string, options?: FollowOptions): Stream<Activation>;

  /** This handle's counters. For 'prometheus', `text` is in that format and is not JSON. */
  metrics(options?: Abortable & { format?: 'json' | 'prometheus' | undefined }): Promise<Result>;

  /** Makes every operation, running or waiting, reject promptly with 'cancelled'. */
  cancelAll(): void;

  /** Signs later requests with another master key. */
  setKey(key: string): void;

  /** For tests, on SQLite: stops the store's clock at this time. */
  setClock(now: Date | number): void;

  /** Refuses new operations and lets the others finish. Closing twice is harmless. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}
