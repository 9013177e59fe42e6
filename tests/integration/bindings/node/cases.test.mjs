// Plays cases.json, as the README beside it describes. Run with --expose-gc.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ActstoreError, Store, UnfinishedError } from 'actstore';
import {
  CASES, collect, eventually, idOf, numberOf, numbered, recordOf, startSimulator,
} from './support.mjs';

const CASE_MEMBERS = ['name', 'only', 'settings', 'empty', 'steps'];
const STEP_MEMBERS = ['call', 'expect', 'meanwhile', 'cancel', 'ns', 'query', 'record', 'flags',
  'id', 'part', 'wait_ms', 'take', 'resume', 'format', 'count', 'settings', 'token', 'path', 'body',
  'what'];
const FLAGS = { blocking: 'blocking', extra_logging: 'extraLogging', opted_out: 'optedOut' };

const simulator = await startSimulator();

const shape = ({ children = [], ...member }) =>
  numberOf(member) + (children.length > 0 ? `(${children.map(shape).join(' ')})` : '');

function queryOf({ query = {}, signal }) {
  const terms = Object.entries(query).map(([key, value]) =>
    [key, value?.instant ? new Date(value.instant) : key === 'cause' ? idOf(value) : value]);
  return { ...Object.fromEntries(terms), signal };
}

/** Only a rejection counts as unfinished, since that is what a program cannot overlook. */
async function search(promise, describe) {
  try {
    return { ...describe(await promise), unfinished: false };
  } catch (error) {
    if (!(error instanceof UnfinishedError)) {
      throw error;
    }
    return { ...describe(error.partial), unfinished: true };
  }
}

/** Each takes the state of the case and a step, and gives the members that may be expected. */
const CALLS = {
  init: async ({ store }) => ({ object: (await store.init()).json().constructor === Object }),
  put: async ({ store }, { record, flags = [], signal }) => ({
    stored: await store.put(recordOf(record),
      { ...Object.fromEntries(flags.map((flag) => [FLAGS[flag], true])), signal }),
  }),
  get: async ({ store }, { ns, id, part, wait_ms: wait, signal }) =>
    ({ json: (await store.get(ns, idOf(id), { part, wait, signal })).json() }),
  delete: ({ store }, { ns, id, signal }) => store.delete(ns, idOf(id), { signal }),
  list: ({ store }, step) => search(store.list(step.ns, queryOf(step)), (page) => ({
    ids: page.json().map(numberOf),
    whole: page.count > 0 && 'logs' in page.json()[0],
    cursor: page.cursor !== undefined,
    source: page.source,
    reason: page.reason,
    charged: page.charge > 0,
  })),
  async pages({ store }, step) {
    const pages = await collect(store.pages(step.ns, queryOf(step)));
    return {
      ids: pages.flatMap((page) => page.json().map(numberOf)),
      sizes: pages.map((page) => page.count).filter((size) => size > 0),
    };
  },
  list_all: async ({ store }, step) =>
    ({ ids: (await collect(store.listAll(step.ns, queryOf(step)))).map(numberOf) }),
  count: ({ store }, step) =>
    search(store.count(step.ns, queryOf(step)), (count) => ({ count })),
  stats: ({ store }, step) => search(store.stats(step.ns, queryOf(step)), (result) =>
    ({ rows: result.json().map((row) => [row.name, row.count, row.failures]).sort() })),
  tree: ({ store }, { ns, id, signal }) =>
    search(store.tree(ns, idOf(id), { signal }), (result) => ({ tree: shape(result.json()) })),
  export: async ({ store }, { ns, signal }) =>
    ({ ids: (await collect(store.export(ns, { signal }))).map(numberOf).sort((a, b) => a - b) }),
  async follow(state, step) {
    const token = step.resume ? state.token : undefined;
    const follower = state.store.follow(step.ns, { ...queryOf(step), token, interval: 20 });
    const ids = [];
    for await (const batch of follower.batches()) {
      ids.push(...batch.json().map(numberOf));
      if (ids.length >= step.take && batch.more === 'no') {
        break;
      }
    }
    state.token = follower.token;
    return { ids: ids.slice(0, step.take) };
  },
  metrics: ({ store }, { format }) => store.metrics({ format }),
  async burst({ store }, { count }) {
    const puts = Array.from({ length: count }, (_, n) => store.put(numbered(1000 + n)));
    return { stored: (await Promise.all(puts)).filter(Boolean).length };
  },
  async reopen(state, { settings, token }) {
    await state.store?.close();
    const callbacks = { log: (level, message) => (state.logged += `${message}\n`) };
    if (token !== undefined) {
      callbacks.token = async () => (token === null
        ? assert.fail('no token') : { token, expiresOnTimestamp: Date.now() + 3600_000 });
    }
    state.store = await Store.open(callbacks.token ? simulator.keyless : state.connection,
      { ...state.settings, ...settings }, callbacks);
  },
  async log(state, { expect }) {
    await eventually(() => state.logged.includes(expect.logged));
    return { logged: state.logged };
  },
  sim: (state, { path, body }) => simulator.control(path, body),
  close: ({ store }) => store.close(),
  async drop({ connection, settings }) {
    let warned = false;
    process.once('warning', (warning) => (warned = warning.code === 'ACTSTORE_UNCLOSED'));
    await Store.open(connection, settings).then(() => {});
    return { warned: await eventually(() => (globalThis.gc(), warned)) };
  },
  wrong_type: ({ store }, { ns, what }) => ({
    null_connection: () => Store.open(null),
    null_namespace: () => store.list(null),
    number_id: () => store.get(ns, 7),
    object_filter: () => store.list(ns, { name: {} }),
    number_record: () => store.put(7),
  }[what] ?? assert.fail(what))(),
};

async function outcome(state, step) {
  const controller = new AbortController();
  const { signal } = controller;
  const [answer] = await Promise.all([
    CALLS[step.call](state, { ns: 'orchard', ...step, signal }).catch((error) => {
      if (error instanceof ActstoreError) {
        return { error: error.status, retriable: error.retriable, message: error.message };
      }
      if (error instanceof TypeError && error.message.includes(' must be ')) {
        return { error: 'type' };
      }
      assert.equal(error, signal.reason);
      return { error: 'cancelled' };
    }),
    step.cancel && sleep(50).then(() => controller.abort()),
    step.meanwhile && sleep(50).then(() => play(state, step.meanwhile)),
  ]);
  return answer ?? {};
}

async function play(state, step) {
  assert.deepEqual(Object.keys(step).filter((name) => !STEP_MEMBERS.includes(name)), []);
  const answer = await outcome(state, step);
  for (const [name, expected] of Object.entries({ error: undefined, ...step.expect })) {
    const where = `${name} of ${JSON.stringify(step)} in ${JSON.stringify(answer)}`;
    if (['message', 'text', 'logged'].includes(name)) {
      assert.ok(answer[name].includes(expected), where);
    } else if (name === 'json') {
      assert.deepEqual(answer.json, { ...answer.json, ...expected }, where);
    } else {
      assert.deepEqual(answer[name], expected, where);
    }
  }
}

for (const backend of ['sqlite', 'cosmos']) {
  for (const [index, each] of CASES.cases.entries()) {
    assert.deepEqual(Object.keys(each).filter((name) => !CASE_MEMBERS.includes(name)), []);
    if ((each.only ?? backend) !== backend) {
      continue;
    }
    test(`${backend}: ${each.name}`, { timeout: 60_000 }, async () => {
      const state = {
        connection: backend === 'sqlite' ? `case${index}.db` : simulator.connection,
        settings: { ...CASES.settings, ...each.settings, database: `case${index}` },
        logged: '',
      };
      const puts = (each.empty ? [] : CASES.records).map((record) => ({ call: 'put', record }));
      try {
        for (const step of [{ call: 'reopen' }, { call: 'init' }, ...puts, ...each.steps]) {
          await play(state, step);
        }
      } finally {
        state.store?.cancelAll();
        await Promise.all([state.store?.close(), backend === 'cosmos' && simulator.outage('none')]);
      }
    });
  }
}
