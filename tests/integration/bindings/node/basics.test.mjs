// The calls that 0.1.0's binding had, and their memory.
// Run with --expose-gc, and with --jitless because the compiler shares the heap that is measured.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Store } from 'actstore';

const TEXT = readFileSync(new URL('record.json', import.meta.url), 'utf8');
const RECORD = JSON.parse(TEXT);
const ID = RECORD.activationId;

const idOf = (number) => String(number).padStart(32, '0');
const numbered = (n) => ({ ...RECORD, activationId: idOf(n), start: RECORD.start + n });

function testStore(name, body) {
  test(name, async () => {
    const store = await Store.open(':memory:');
    try {
      await body(store);
    } finally {
      await store.close();
    }
  });
}

async function failInEveryWay(store) {
  await assert.rejects(store.put({ ...RECORD, name: 'other' }), { status: 'conflict' });
  await assert.rejects(store.put({}), { status: 'invalid', retriable: false });
  await assert.rejects(store.get('guest', 'f'.repeat(32)), { status: 'not_found' });
  await assert.rejects(store.get('guest\0other', ID), { status: 'invalid' });
  await assert.rejects(store.list('guest', { since: 'soon' }), { message: /since 'soon'/ });
  await assert.rejects(Store.open(':memory:', { 'no.such': 1 }), { status: 'invalid' });
}

testStore('values come back unchanged', async (store) => {
  assert.equal(await store.put(TEXT), true);
  const result = await store.get('guest', ID);
  assert.match(result.text, /"big":9223372036854775807,/);
  assert.equal(result.json().response.result.text, 'žluť 🐎\0');
});

testStore('lists, counts and deletes', async (store) => {
  await Promise.all([0, 1, 2].map((number) => store.put(numbered(number))));
  await store.delete('guest', idOf(2));
  assert.equal(await store.count('guest', { name: undefined }), 2);
  const page = (await store.list('guest', { limit: 1, docs: true })).json();
  assert.deepEqual(page.map((record) => [record.activationId, record.logs]), [[idOf(1), []]]);
});

testStore('errors carry a status', async (store) => {
  await store.put(TEXT);
  await failInEveryWay(store);
  await assert.rejects(store.put(TEXT.replace('🐎', '\ud83d')), { status: 'invalid' });
  await assert.rejects(Store.open('/dev/null/store.db'), { name: 'ActstoreError' });
});

testStore('closing lets operations in flight finish', async (store) => {
  const puts = Array.from({ length: 500 }, (_, number) => store.put(numbered(number)));
  const closing = store.close();
  await assert.rejects(store.count('guest'), { status: 'closed' });
  await closing;
  assert.deepEqual(new Set(await Promise.all(puts)), new Set([true]));
});

test('a process waits for its operations, and no longer', () => {
  const script = `import { Store } from 'actstore';
    (await Store.open(':memory:')).count('guest').then((count) => console.log('count ' + count));`;
  const output = execFileSync(process.execPath, ['--input-type=module', '-e', script]);
  assert.equal(String(output), 'count 0\n');
});

const mallocBytes = createRequire(import.meta.url)('./heap.node');

async function heapInUse() {
  globalThis.gc();
  await nextTurn();
  globalThis.gc();
  return mallocBytes();
}

// Node's own use of malloc drifts by up to 50 bytes a round. An error, a query, a stream or one of
// these texts that was lost each round would take several times that.
const LONG = 'x'.repeat(1000);

testStore('the native heap stays flat', async (store) => {
  const rounds = 100;
  const growths = [];
  for (let flatWindows = 0; flatWindows < 3; ) {
    assert.ok(growths.length < 30, `grew by ${growths}`);
    const before = await heapInUse();
    for (let round = 0; round < rounds; round++) {
      await store.put(TEXT);
      await Promise.all([store.get('guest', ID), store.list('guest'), store.count('guest')]);
      await failInEveryWay(store);
      await store.export('guest').batches().next();
      store.follow('guest', { grep: LONG.slice(800) });
      await assert.rejects(store.get(LONG, LONG), { status: 'invalid' });
      await assert.rejects(store.list('guest', { [LONG]: LONG }), { status: 'invalid' });
    }
    const growth = (await heapInUse()) - before;
    growths.push(growth);
    flatWindows = growth < 100 * rounds ? flatWindows + 1 : 0;
  }
});
