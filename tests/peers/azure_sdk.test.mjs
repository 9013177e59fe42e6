// Checks the simulator's server with a client that we did not write, and its /_sim controls.
// COSMOS_SIM names the cosmos-sim program.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomBytes, webcrypto } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { Agent } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { ChangeFeedStartFrom, CosmosClient } from "@azure/cosmos";

// The SDK expects this global, which Debian 12's Node.js 18 lacks.
globalThis.crypto ??= webcrypto;

const key = randomBytes(64).toString("base64");
const connectionPolicy = { enableEndpointDiscovery: false };

/** Runs a server until the test ends, and checks that it then exits cleanly. */
async function startServer(t, ...options) {
  const server = spawn(process.env.COSMOS_SIM, ["--port", "0", "--ranges", "4", ...options], {
    env: { ...process.env, COSMOS_SIM_KEY: key },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exit = once(server, "exit");
  t.after(async () => {
    server.kill("SIGTERM");
    assert.deepEqual(await exit, [0, null]);
  });
  const [endpoint] = await once(createInterface(server.stdout), "line");
  return endpoint;
}

async function createContainer(endpoint, { version = 2, agent } = {}) {
  const client = new CosmosClient({ endpoint, key, connectionPolicy, agent });
  const { database } = await client.databases.createIfNotExists({ id: "d" });
  const { container } = await database.containers.createIfNotExists({
    id: "c",
    defaultTtl: 3600,
    partitionKey: { paths: ["/ns"], version },
  });
  return container;
}

async function control(endpoint, path, body) {
  const response = await fetch(`${endpoint}_sim/${path}`, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
  });
  return { status: response.status, ...(await response.json()) };
}

const documents = (count) =>
  Array.from({ length: count }, (_, i) => ({ id: `id${i}`, ns: `ns${i % 20}`, start: i }));

async function bulkCreate(container, bodies) {
  const results = await container.items.executeBulkOperations(
    bodies.map((resourceBody) => ({
      operationType: "Create",
      partitionKey: resourceBody.ns,
      resourceBody,
    })),
  );
  assert.deepEqual(
    results.map((result) => result.response?.statusCode),
    bodies.map(() => 201),
  );
}

test("create, read, replace and delete", async (t) => {
  const endpoint = await startServer(t);
  const container = await createContainer(endpoint);
  const body = { id: "Zoë a@b|01", ns: "Zoë", text: "nul \u0000 😀" };
  const { etag } = await container.items.create(body);
  await assert.rejects(container.items.create(body), { code: 409 });

  const item = container.item(body.id, body.ns);
  const accessCondition = { type: "IfMatch", condition: etag };
  assert.equal((await item.read()).resource.text, body.text);
  assert.equal((await item.replace({ ...body, n: 1 }, { accessCondition })).resource.n, 1);
  await assert.rejects(item.delete({ accessCondition }), { code: 412 });
  await item.delete();
  assert.equal((await item.read()).statusCode, 404);

  const stranger = new CosmosClient({ endpoint, key: "b3RoZXI=", connectionPolicy });
  await assert.rejects(stranger.database("d").read(), { code: 401 });
});

// The SDK hashes each key to pick a range, and the simulator refuses a misplaced operation.
for (const version of [1, 2]) {
  test(`bulk and a partition query, hash version ${version}`, async (t) => {
    const container = await createContainer(await startServer(t), { version });
    await bulkCreate(container, documents(100));
    const query = {
      query: "SELECT VALUE c.start FROM c WHERE c.start >= @since ORDER BY c.start DESC",
      parameters: [{ name: "@since", value: 10 }],
    };
    const { resources } = await container.items
      .query(query, { partitionKey: "ns3", maxItemCount: 3 })
      .fetchAll();
    assert.deepEqual(resources, [83, 63, 43, 23]);
  });
}

test("the newest documents across ranges, by a query plan", async (t) => {
  const container = await createContainer(await startServer(t));
  await bulkCreate(container, documents(100));
  const query = "SELECT TOP 5 * FROM c WHERE c.start < 90 ORDER BY c.start DESC";
  const options = { forceQueryPlan: true, maxItemCount: 2 };
  const { resources } = await container.items.query(query, options).fetchAll();
  assert.deepEqual(
    resources.map((document) => document.id),
    ["id89", "id88", "id87", "id86", "id85"],
  );
});

test("the change feed, across a split", async (t) => {
  const endpoint = await startServer(t);
  const container = await createContainer(endpoint);
  await bulkCreate(container, documents(100));
  const feed = container.items.getChangeFeedIterator({
    changeFeedStartFrom: ChangeFeedStartFrom.Beginning(),
    maxItemCount: 5,
  });
  const seen = (await feed.readNext()).result;
  assert.deepEqual((await control(endpoint, "split/c", { range: 0 })).ranges, [4, 5, 1, 2, 3]);
  for (let page = 0; page < 100 && seen.length < 100; page++) {
    seen.push(...((await feed.readNext()).result ?? []));
  }
  assert.deepEqual(
    seen.map((document) => document.start).sort((a, b) => a - b),
    documents(100).map((document) => document.start),
  );
});

test("throttling, lost replies, the clock and the meters", async (t) => {
  const endpoint = await startServer(t);
  const container = await createContainer(endpoint);
  assert.equal((await control(endpoint, "controls/c", { throttle: 1 })).status, 400);
  await control(endpoint, "controls/c", { throttle_every: 2, retry_after_ms: 5 });
  for (const body of documents(3)) {
    await container.items.create(body);
  }
  const { writes, throttled } = await control(endpoint, "meters/c");
  assert.deepEqual([writes.requests, throttled.requests], [3, 2]);

  await control(endpoint, "controls/c", { throttle_every: 0, drop_reply_rate: 1 });
  await assert.rejects(container.items.create({ id: "lost", ns: "a" }));
  assert.equal((await control(endpoint, "find/c", { key: "a", id: "lost" })).document.id, "lost");

  await control(endpoint, "controls/c", { outage: "hang" });
  await assert.rejects(container.item("lost", "a").read({ abortSignal: AbortSignal.timeout(100) }));
  await control(endpoint, "controls/c", { outage: "none" });

  await control(endpoint, "clock", { advance_ms: 3600 * 1000 });
  assert.equal((await container.item("lost", "a").read()).statusCode, 404);
  assert.equal((await control(endpoint, "contents/c")).documents, 0);
  assert.ok((await control(endpoint, "connections")).peak >= 1);
});

test("a container is altered, created anew and deleted", async (t) => {
  const endpoint = await startServer(t);
  const container = await createContainer(endpoint);
  await container.items.create({ id: "1", ns: "a" });
  assert.equal((await control(endpoint, "alter/c", { defaultTtl: 0 })).status, 400);
  assert.equal((await control(endpoint, "alter/c", { defaultTtl: 7200 })).documents, 1);
  const before = (await container.read()).resource;

  assert.equal((await control(endpoint, "recreate/c", {})).documents, 0);
  const after = (await container.read()).resource;
  assert.equal(after.defaultTtl, 7200);
  assert.notEqual(after._rid, before._rid);

  assert.equal((await control(endpoint, "delete/c", {})).status, 200);
  await assert.rejects(container.read(), { code: 404 });
});

test("a second region takes over the writes", async (t) => {
  const endpoint = await startServer(t, "--second-port", "0");
  const container = await createContainer(endpoint);
  await control(endpoint, "account", { write_region: 1 });
  await assert.rejects(container.items.create({ id: "1", ns: "a" }), { code: 403, substatus: 3 });
  const { resource } = await container.database.client.getDatabaseAccount();
  const moved = await createContainer(resource.writableLocations[0].databaseAccountEndpoint);
  assert.equal((await moved.items.create({ id: "1", ns: "a" })).statusCode, 201);
});

test("TLS", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "cosmos-sim-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const [cert, privateKey] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const request =
    "req -x509 -newkey ed25519 -nodes -subj /CN=sim -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", privateKey], {
    stdio: "ignore",
  });
  const endpoint = await startServer(t, "--cert", cert, "--key", privateKey);
  assert.match(endpoint, /^https:/);
  const container = await createContainer(endpoint, {
    agent: new Agent({ ca: readFileSync(cert) }),
  });
  assert.equal((await container.items.create({ id: "1", ns: "a" })).statusCode, 201);
});
