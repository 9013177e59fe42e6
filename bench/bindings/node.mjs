// What the Node.js package adds to the C library's time for a list of 200: see
// docs/reference/node.md. The two take turns on one SQLite file, so that noise falls on both.
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Store } from '../../bindings/node/actstore.mjs';

const ROUNDS = 2000;
const koffi = createRequire(new URL('../../bindings/node/', import.meta.url))('koffi');
const library = koffi.load('libactstore.so.0');

/** The blocking C API. A call through koffi takes well under a microsecond. */
function declare(name, parameters) {
  const func = library.func(`int actstore_${name}(${parameters}, void *)`);
  return (...args) => {
    if (func(...args, null) !== 0) {
      throw new Error(`actstore_${name} failed`);
    }
  };
}
const list = declare('list', 'void *, void *, _Out_ void **');
const free = library.func('void actstore_result_free(void *)');

function openInC(file, docs) {
  const [config, store, query] = [[null], [null], [null]];
  declare('config_new', '_Out_ void **')(config);
  declare('config_set', 'void *, str, str')(config[0], 'connection', file);
  declare('open', 'void *, _Out_ void **')(config[0], store);
  declare('query_new', 'str, _Out_ void **')('guest', query);
  declare('query_set', 'void *, str, str')(query[0], 'limit', '200');
  declare('query_set', 'void *, str, str')(query[0], 'docs', String(docs));
  return () => {
    const result = [null];
    list(store[0], query[0], result);
    free(result[0]);
  };
}

const record = (n) => ({
  namespace: 'guest', name: 'resize', subject: 'guest', version: '0.0.1', publish: false,
  activationId: n.toString(16).padStart(32, '0'), start: Date.now() - n, end: Date.now(),
  annotations: [{ key: 'path', value: 'guest/resize' }, { key: 'kind', value: 'nodejs:20' },
    { key: 'limits', value: { concurrency: 1, logs: 10, memory: 256, timeout: 60000 } }],
  logs: ['x'.repeat(300)], response: { statusCode: 0, result: { text: 'y'.repeat(300) } },
});

/** Of the later half, by which time the compiler has done its work. */
const medianUs = (times) => times.slice(ROUNDS / 2).sort((a, b) => a - b)[ROUNDS / 4] * 1000;

const folder = mkdtempSync(join(tmpdir(), 'actstore-'));
const file = join(folder, 'bench.db');
const store = await Store.open(file);
await Promise.all(Array.from({ length: 1000 }, (_, n) => store.put(record(n))));
for (const docs of [false, true]) {
  const listInC = openInC(file, docs);
  const [inC, inNode, parsing] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    const began = performance.now();
    listInC();
    const between = performance.now();
    const page = await store.list('guest', { limit: 200, docs });
    const listed = performance.now();
    if (page.json().length !== 200) {
      throw new Error('the list is short');
    }
    parsing.push(performance.now() - listed);
    inNode.push(listed - between);
    inC.push(between - began);
  }
  const [c, node, parse] = [inC, inNode, parsing].map((times) => Math.round(medianUs(times)));
  console.log(`${docs ? 'records  ' : 'summaries'}  C ${c} us  Node.js ${node} us`
    + `  added ${Math.round(100 * (node / c - 1))}%  then json() ${parse} us`);
}
await store.close();
rmSync(folder, { recursive: true });
