// Apache OpenWhisk's own JavaScript client against `actstore serve`.
// ACTSTORE names the actstore program.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { test } from "node:test";

import openwhisk from "openwhisk";

const program = process.env.ACTSTORE;
const namespace = "pat@example.org_Test Space";
const key = `11111111-1111-4111-8111-111111111111:${"k".repeat(64)}`;
const start = Date.now();
const idOf = (number) => String(number).padStart(32, "0");
const numbersOf = (records) => records.map((each) => Number(each.activationId));

for (const name of Object.keys(process.env).filter((each) => /proxy|^actstore_/i.test(each))) {
  delete process.env[name];
}

function record(number, path) {
  return JSON.stringify({
    namespace,
    name: path.split("/").pop(),
    activationId: idOf(number),
    subject: "pat@example.org",
    version: "0.0.1",
    publish: false,
    start: start + number,
    end: start + number + 40,
    annotations: [{ key: "path", value: `${namespace}/${path}` }],
    logs: [`line ${number}`],
    response: { statusCode: 0, result: { number } },
  });
}

/** Serves three records until the test ends, and checks that the server then exits cleanly. */
async function startServer(t) {
  const cwd = mkdtempSync(join(tmpdir(), "actstore-"));
  const input = [record(1, "hello"), record(2, "my tools/resize"), record(3, "hello")].join("\n");
  writeFileSync(join(cwd, "keys"), `${key} ${namespace}\n`);
  execFileSync(program, ["put"], { cwd, input });
  const server = spawn(program, ["serve", "--listen", "0", "--keys", "keys"], {
    cwd,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exit = once(server, "exit");
  t.after(async () => {
    server.kill("SIGTERM");
    const outcome = await exit;
    rmSync(cwd, { recursive: true });
    assert.deepEqual(outcome, [0, null]);
  });
  const [url] = await once(createInterface(server.stdout), "line");
  return url;
}

test("the openwhisk client", async (t) => {
  const apihost = await startServer(t);
  const { activations } = openwhisk({ apihost, api_key: key });
  const listed = async (options) => numbersOf(await activations.list(options));

  await t.test("lists and counts", async () => {
    assert.deepEqual(await listed(), [3, 2, 1]);
    assert.deepEqual(await listed({ namespace, skip: 1, limit: 1 }), [2]);
    assert.deepEqual(await listed({ name: "my tools/resize" }), [2]);
    assert.deepEqual(await listed({ since: start + 1, upto: start + 2 }), [2, 1]);
    assert.deepEqual(await activations.list({ name: "hello", count: true }), { activations: 2 });
  });

  await t.test("gets a record and its parts", async () => {
    const [newest] = await activations.list({ docs: true });
    assert.deepEqual(await activations.get(idOf(3)), newest);
    assert.deepEqual(await activations.logs(idOf(3)), { logs: ["line 3"] });
    assert.deepEqual((await activations.result(idOf(3))).result, { number: 3 });
  });

  await t.test("understands the errors", async () => {
    const stranger = openwhisk({ apihost, api_key: "a:b" });
    await assert.rejects(activations.get(idOf(4)), { statusCode: 404, message: /does not exist/ });
    await assert.rejects(listed({ limit: 201 }), { statusCode: 400, message: /0 to 200/ });
    await assert.rejects(listed({ namespace: "guest" }), { statusCode: 403 });
    await assert.rejects(stranger.activations.list(), { statusCode: 401 });
  });
});
