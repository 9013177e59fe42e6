// The Node.js side of run.sh. Takes the path of bench_list, and that of a new SQLite file.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { Store } from '../../bindings/node/actstore.mjs';

const [TURNS, LISTS] = [200, 50];
const [program, file] = process.argv.slice(2);
const median = (numbers) => numbers.sort((a, b) => a - b)[numbers.length / 2];

async function medianUs(store, docs) {
  const times = [];
  let page;
  while (times.length < LISTS) {
    const began = performance.now();
    page = await store.list('guest', { limit: 200, docs });
    times.push(performance.now() - began);
  }
  assert.equal(page.json().length, 200);
  return median(times) * 1000;
}

const cSide = spawn(program, [file], { stdio: ['pipe', 'pipe', 'inherit'] });
const lines = createInterface(cSide.stdout)[Symbol.asyncIterator]();
assert.equal((await lines.next()).value, 'ready');
const store = await Store.open(file);
for (const docs of [false, true]) {
  const [inC, ratios] = [[], []];
  for (let turn = 0; turn < TURNS; turn++) {
    cSide.stdin.write(`${docs}\n`);
    inC.push(Number((await lines.next()).value));
    ratios.push(await medianUs(store, docs) / inC[turn]);
  }
  const added = Math.round(100 * (median(ratios) - 1));
  console.log(`${'Node.js'.padEnd(20)}${docs ? 'records   ' : 'summaries '}`
    + ` C ${median(inC).toFixed()} us  ${added < 0 ? '' : '+'}${added}%`);
}
cSide.stdin.end();
await store.close();
