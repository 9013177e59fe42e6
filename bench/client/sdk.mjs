// Microsoft's @azure/cosmos, with the orders and the report of meter.h. COSMOS_ENDPOINT and
// COSMOS_KEY name the account, and BENCH_PAGE the rows that it asks of a range at a time.
import assert from "node:assert/strict";
import { webcrypto } from "node:crypto";
import { createRequire } from "node:module";
import { performance } from "node:perf_hooks";
import process from "node:process";
import { URL } from "node:url";

import { NAMESPACE, storedId } from "./records.mjs";

// The SDK is one of the tests' packages, which Node.js would not find from this folder.
const require = createRequire(new URL("../../tests/package.json", import.meta.url));
const { CosmosClient } = require("@azure/cosmos");

// The SDK expects this global, which Debian 12's Node.js 18 lacks.
globalThis.crypto ??= webcrypto;

const LIST_LIMIT = 200;
const maxItemCount = Number(process.env.BENCH_PAGE);
const work = process.argv[2];
const [inFlight, stored, warmUpMs, windowMs, windows] = process.argv.slice(3, 8).map(Number);
const record = JSON.parse(process.argv[8]);

// Its default agent keeps connections alive.
const database = new CosmosClient({
  endpoint: process.env.COSMOS_ENDPOINT,
  key: process.env.COSMOS_KEY,
  connectionPolicy: { enableEndpointDiscovery: false },
}).database("whisks");
const primary = database.container("activations");
const view = database.container("activations_query");

let warmingUp = true;
let serial = 0;

async function list(container, filterPath, sortPath, options) {
  const query = {
    query: `SELECT TOP ${LIST_LIMIT} * FROM c WHERE ${filterPath} = @ns ORDER BY ${sortPath} DESC`,
    parameters: [{ name: "@ns", value: NAMESPACE }],
  };
  const { resources } = await container.items.query(query, options).fetchAll();
  assert.equal(resources.length, LIST_LIMIT);
  if (warmingUp) {
    resources.forEach((found, i) => assert.equal(found.activationId, storedId(stored - 1 - i)));
  }
}

const operations = {
  async write() {
    const activationId = (serial++).toString(16).padStart(32, "0");
    const document = { id: `${NAMESPACE}|${activationId}`, ...record, activationId };
    assert.equal((await primary.items.create(document)).statusCode, 201);
  },
  async get() {
    const activationId = storedId(serial++ % stored);
    const id = `${NAMESPACE}|${activationId}`;
    assert.equal((await primary.item(id, id).read()).resource.activationId, activationId);
  },
  view: () => list(view, "c._pk", "c._k", { partitionKey: NAMESPACE, maxItemCount }),
  ranges: () =>
    list(primary, "c.namespace", "c.start", {
      forceQueryPlan: true,
      maxDegreeOfParallelism: -1,
      maxItemCount,
    }),
};

const cpuUs = [];
const latenciesMs = [];
let window = { operations: 0 };
let allOperations = 0;

/** The warm-up is counted in CPU time, so that the compiler settles on a busy machine too. */
function isWarm() {
  const { user, system } = process.cpuUsage();
  return user + system >= warmUpMs * 1000;
}

function count(beganMs) {
  const nowMs = performance.now();
  window.operations++;
  if (!warmingUp) {
    latenciesMs.push(nowMs - beganMs);
  }
  if (warmingUp ? isWarm() : nowMs >= window.endsMs) {
    if (!warmingUp) {
      const { user, system } = process.cpuUsage(window.usage);
      cpuUs.push((user + system) / window.operations);
    }
    warmingUp = false;
    window = { endsMs: nowMs + windowMs, operations: 0, usage: process.cpuUsage() };
  }
}

async function keepBusy() {
  while (cpuUs.length < windows) {
    const beganMs = performance.now();
    await operations[work]();
    allOperations++;
    if (cpuUs.length < windows) {
      count(beganMs);
    }
  }
}

await Promise.all(Array.from({ length: inFlight }, keepBusy));
const sorted = Float64Array.from(latenciesMs).sort();
const percentile = (share) => sorted[Math.floor(sorted.length * share)];
console.log(
  JSON.stringify({
    operations: allOperations,
    p50_ms: percentile(0.5),
    p99_ms: percentile(0.99),
    cpu_us: cpuUs,
  }),
);
