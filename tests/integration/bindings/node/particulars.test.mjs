// What cases.json leaves out because it is particular to Node.js. Run with --expose-gc.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { getEventListeners, once } from 'node:events';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { Store } from 'actstore';
import { collect, eventually, idOf, numberOf, numbered, startSimulator } from './support.mjs';

const simulator = await startSimulator();
const NEVER = { wait: 3600_000 };

const range = (count) => Array.from({ length: count }, (_, n) => n);
const fill = (store, count, options) =>
  Promise.all(range(count).map((n) => store.put(numbered(n), options)));
const outcomes = async (promises) =>
  (await Promise.allSettled(promises)).map(({ reason }) => reason?.status ?? reason ?? 'ok');

function testStore(name, body, settings = {}, connection = ':memory:') {
  test(name, { timeout: 60_000 }, async () => {
    const store = await Store.open(connection, settings);
    try {
      await body(store);
    } finally {
      store.cancelAll();
      await store.close();
    }
  });
}

testStore('a burst of twice queue.max shares a signal, and nothing is refused', async (store) => {
  const { signal } = new AbortController();
  const burst = fill(store, 8192, { signal });
  assert.equal(getEventListeners(signal, 'abort').length, 1);
  await burst;
  assert.equal(getEventListeners(signal, 'abort').length, 0);
  assert.equal(await store.count('orchard'), 8192);
  assert.doesNotMatch((await store.metrics({ format: 'prometheus' })).text, /"busy"\} [1-9]/);
});

testStore('what waits for room can be aborted, and does not hold up metrics', async (store) => {
  const [first, second] = [new AbortController(), new AbortController()];
  const all = outcomes([
    store.get('orchard', idOf(99), { ...NEVER, signal: first.signal }),
    store.put(numbered(1), { signal: second.signal }),
    store.list('orchard', { since: 'soon' }),
    store.put(numbered(2)),
    store.put(numbered(3), { signal: AbortSignal.abort('already') }),
  ]);
  await store.metrics();
  second.abort('second');
  first.abort('first');
  assert.deepEqual(await all, ['first', 'second', 'invalid', 'ok', 'already']);
  assert.deepEqual((await store.list('orchard')).json().map(numberOf), [2]);
}, { 'queue.max': ' "1" ' });

testStore('cancelAll reaches what waits for room', async (store) => {
  const all = outcomes(range(3).map(() => store.get('orchard', idOf(1), NEVER)));
  store.cancelAll();
  assert.deepEqual(await all, ['cancelled', 'cancelled', 'cancelled']);
}, { 'queue.max': 1 });

testStore('closing lets what waits for room finish', async (store) => {
  const puts = fill(store, 50);
  await store[Symbol.asyncDispose]();
  assert.deepEqual(new Set(await puts), new Set([true]));
  assert.throws(() => store.follow('orchard'), { status: 'closed' });
}, { 'queue.max': 2 });

testStore('a token taken inside a batch loses nothing', async (store) => {
  await fill(store, 4);
  async function follow(options, count) {
    const follower = store.follow('orchard', { ...options, interval: 1 });
    const seen = [];
    for await (const record of follower) {
      if (seen.push(numberOf(record)) === count) {
        break;
      }
    }
    await assert.rejects(collect(follower), { status: 'closed' });
    return { seen, token: follower.token };
  }
  const half = await follow({ since: 0 }, 2);
  const whole = await follow({ token: half.token }, 4);
  assert.deepEqual(whole.seen, [0, 1, 2, 3]);
  await store.put(numbered(4));
  assert.deepEqual((await follow({ token: whole.token }, 1)).seen, [4]);
});

testStore('closing a stream ends its loop, and closing its store fails it', async (store) => {
  const resting = store.follow('orchard', { interval: 3600_000 });
  const loop = collect(resting);
  await assert.rejects(collect(resting), { status: 'misuse' });
  await sleep(50);
  resting.close();
  assert.deepEqual(await loop, []);
  const unread = store.export();
  await store.close();
  await assert.rejects(collect(unread), { status: 'closed' });
});

testStore('a stream goes on after a failure', async (store) => {
  await store.init();
  await fill(store, 3);
  const hasty = await Store.open(simulator.connection, { timeout: '500ms' });
  const stream = hasty.export();
  await simulator.outage('503');
  await assert.rejects(collect(stream), { retriable: true });
  await simulator.outage('none');
  const seen = [];
  for (let ended = false; !ended;) {
    try {
      for await (const record of stream) {
        seen.push(numberOf(record));
      }
      ended = true;
    } catch (error) {
      assert.ok(error.retriable, error);
    }
  }
  await hasty.close();
  assert.deepEqual(seen.sort(), [0, 1, 2]);

  const results = [await store.put(numbered(3), { details: true }),
    await store.count('orchard', { details: true }),
    await store.delete('orchard', idOf(3), { details: true })];
  assert.deepEqual(results.map(({ count, charge }) => [count, charge > 0]),
    [[1, true], [4, true], [1, true]]);
  store.setKey(Buffer.from('another key').toString('base64'));
  await assert.rejects(store.get('orchard', idOf(1)), { status: 'denied' });
}, { writers: 'actstore' }, simulator.connection);

testStore('a long list is the same as its records, whatever their sizes', async (store) => {
  const texts = [];
  for (const [n, size] of [0, 30_000, 1, 9000, 9000, 70_000, 2].entries()) {
    await store.put({ ...numbered(n), logs: ['ž🐎'.repeat(size)] });
    texts.unshift((await store.get('orchard', idOf(n))).text);
    const page = await store.list('orchard', { docs: true });
    assert.ok(page.text === `[${texts}]`, `with ${texts.length} records`);
    assert.deepEqual(page.json(), JSON.parse(page.text));
  }
});

testStore('the clock can be set', async (store) => {
  store.setClock(new Date(1700000001000));
  await store.put(Buffer.from(JSON.stringify(numbered(1))));
  assert.equal(await store.count('orchard', { since: '1m' }), 1);
  store.setClock(1700000100000);
  assert.equal(await store.count('orchard', { since: '1m' }), 0);
});

testStore('mistakes are refused', async (store) => {
  for (const mistake of [
    () => store.list('orchard', new Map([['name', 'prune']])),
    () => store.list('orchard', { name: 7 }),
    () => store.list('orchard', { limit: [1] }),
    () => store.list('orchard', { signal: new AbortController() }),
    () => store.get('orchard', idOf(1), { wiat: 5 }),
    () => store.put(numbered(1), { blocking: 'no' }),
    () => store.put(undefined),
    () => Store.open(':memory:', { timeout: null }),
    () => Store.open(':memory:', {}, { log: console }),
  ]) {
    await assert.rejects(mistake, TypeError);
  }
  for (const mistake of [
    () => store.list('orchard', { nmae: 'prune' }),
    () => store.list('orchard', { since: new Date('soon') }),
    () => store.list('orchard', { limit: 1.5 }),
    () => store.get('orchard', idOf(1), { wait: NaN }),
    () => store.get('orchard', idOf(1), { part: 'log' }),
  ]) {
    await assert.rejects(mistake, { status: 'invalid' });
  }
});

// Node exports an OpenSSL of its own, which libcurl then calls in place of the system's.
test('TLS works inside Node, and checks the certificate', async () => {
  execFileSync('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256',
    '-nodes', '-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1',
    '-out', 'tls.crt', '-keyout', 'tls.key'], { stdio: 'ignore' });
  const { connection } = await startSimulator('--cert', 'tls.crt', '--key', 'tls.key');
  const trusting = await Store.open(connection, { writers: 'actstore', 'tls.ca_file': 'tls.crt' });
  await trusting.init();
  await trusting.put(numbered(1));
  assert.equal(await trusting.count('orchard'), 1);
  const doubting = await Store.open(connection);
  await assert.rejects(doubting.count('orchard'), { status: 'denied' });
  await Promise.all([trusting.close(), doubting.close()]);
});

const WORKER = `
  const { parentPort, workerData } = require('node:worker_threads');
  import('actstore').then(async ({ Store }) => {
    const store = await Store.open('workers.db', { 'queue.max': 50 });
    await store.put(workerData.record);
    store.get('orchard', 'f'.repeat(32), { wait: 3600000 });
    store.follow('orchard')[Symbol.asyncIterator]().next();
    Array.from({ length: 200 }, () => store.list('orchard'));
    parentPort.postMessage('busy');
    while (workerData.churn) {
      const brief = await Store.open(':memory:');
      await Promise.all(Array.from({ length: workerData.churn }, () => brief.count('orchard')));
      await brief.close();
    }
  });`;

async function terminateWorker(n, churn) {
  const worker = new Worker(WORKER, { eval: true, workerData: { record: numbered(n), churn } });
  await once(worker, 'message');
  await sleep(churn ? n : 0);
  await worker.terminate();
}

const countOf = (folder) => readdirSync(`/proc/self/${folder}`).length;

test('a worker that is terminated leaves no thread or descriptor', async () => {
  const held = () => countOf('task') + countOf('fd');
  await terminateWorker(0, 0);
  const before = held();
  await Promise.all([1, 2, 3].map((n) => terminateWorker(n, 0)));
  assert.ok(await eventually(() => held() <= before), `${before} became ${held()}`);
  const reopened = await Store.open('workers.db');
  assert.equal(await reopened.count('orchard'), 4);
  await reopened.close();
});

test('a worker may be terminated while it imports the package', async () => {
  const script = `import('actstore').then(({ Store }) => Store.open(':memory:'))`;
  for (const ms of range(40)) {
    const worker = new Worker(script, { eval: true });
    await once(worker, 'online');
    await sleep(ms / 2);
    await worker.terminate();
  }
  await assert.doesNotReject(async () => (await Store.open(':memory:')).close());
});

test('a worker may be terminated while it opens, uses or closes a store', async () => {
  const before = countOf('task');
  await Promise.all([1, 3, 5, 9, 14, 20].map((n) => terminateWorker(n, n * n)));
  assert.ok(await eventually(() => countOf('task') <= before), `${countOf('task')} threads`);
});
