// Runs each work with each client against one simulator, and prints a table for each transport.
// Usage: node compare.mjs BUILD_FOLDER [WORK]...
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { record } from "./records.mjs";

const MINUTE_MS = 60000;
const WINDOWS = 5;
const FILE_RECORDS = 20000;
const FILE_RUNS = 3;

// The records of `ranges` started before the view is complete, so the primary must list them.
const works = {
  write: { inFlight: 64, stored: 200, ageMs: MINUTE_MS },
  get: { inFlight: 64, stored: 2000, ageMs: MINUTE_MS },
  view: { inFlight: 8, stored: 2000, ageMs: MINUTE_MS },
  ranges: { inFlight: 1, stored: 12000, ageMs: 2880 * MINUTE_MS },
};

const [build, ...chosen] = process.argv.slice(2);
const built = (name) => resolve(build, name);
const run = promisify(execFile);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const folder = mkdtempSync(join(tmpdir(), "actstore-bench-"));
const [certificate, privateKey] = [join(folder, "cert.pem"), join(folder, "key.pem")];

const node = [process.execPath, fileURLToPath(new URL("sdk.mjs", import.meta.url))];
const clients = {
  sdk: { command: node, warmUpMs: 6000, windowMs: 800, env: { BENCH_PAGE: "200" } },
  sdkSmallPages: { command: node, warmUpMs: 6000, windowMs: 800, env: { BENCH_PAGE: "10" } },
  actstore: { command: [built("bench_client_actstore")], warmUpMs: 1500, windowMs: 400 },
  floor: { command: [built("bench_client_floor")], warmUpMs: 1500, windowMs: 400 },
};

/** Runs a command under GNU time. */
async function timed(command, env) {
  const usage = join(folder, "usage");
  const options = ["-o", usage, "-f", "%U %S %M"];
  const { stdout, stderr } = await run("time", [...options, ...command], { env });
  const [user, system, peakKb] = readFileSync(usage, "utf8").split(" ").map(Number);
  return { stdout, stderr, cpuUs: (user + system) * 1e6, peakMb: peakKb / 1024 };
}

/** Has the program put the records numbered from `first`, which start 1 ms apart. */
async function putFile(first, count, startMs, env) {
  const file = join(folder, "records.jsonl");
  const line = (_, i) => JSON.stringify(record(first + i, startMs + i)) + "\n";
  writeFileSync(file, Array.from({ length: count }, line).join(""));
  const usage = await timed([built("actstore"), "put", file], env);
  assert.match(usage.stderr, new RegExp(`stored ${count}, skipped 0, failed 0`));
  return usage;
}

/** Lends `use` the environment of a new store that holds the work's records. */
async function withStore(tls, work, use) {
  const key = randomBytes(48).toString("base64");
  const options = tls ? ["--cert", certificate, "--key", privateKey] : [];
  const server = spawn(built("cosmos-sim"), ["--port", "0", "--ranges", "50", ...options], {
    env: { COSMOS_SIM_KEY: key },
    stdio: ["ignore", "pipe", "inherit"],
  });
  try {
    const [endpoint] = await once(createInterface(server.stdout), "line");
    const env = {
      PATH: process.env.PATH,
      BENCH_ENDPOINT: endpoint,
      BENCH_KEY: key,
      NODE_EXTRA_CA_CERTS: certificate,
      ACTSTORE_TLS_CA_FILE: certificate,
      ACTSTORE_CONNECTION: `AccountEndpoint=${endpoint};AccountKey=${key};`,
      ACTSTORE_WRITERS: "actstore",
      ACTSTORE_VIEW_FILL: "all",
    };
    await run(built("actstore"), ["init"], { env });
    await putFile(0, work.stored, Date.now() - work.ageMs, env);
    return await use(env);
  } finally {
    server.kill();
  }
}

async function measure(client, name, env) {
  const { inFlight, stored } = works[name];
  const orders = [name, inFlight, stored, client.warmUpMs, client.windowMs, WINDOWS];
  const sample = JSON.stringify(record(0, Date.now()));
  const usage = await timed([...client.command, ...orders, sample], { ...env, ...client.env });
  const report = JSON.parse(usage.stdout);
  const documents = name === "write" && client === clients.actstore ? 2 : 1;
  return { ...report, cpuUs: median(report.cpu_us) / documents, peakMb: usage.peakMb };
}

/** The whole process counts here, with its start and its handshakes. */
async function measureProgram(env) {
  const runs = [];
  for (let i = 1; i <= FILE_RUNS; i++) {
    runs.push(await putFile(i * FILE_RECORDS, FILE_RECORDS, Date.now(), env));
  }
  return {
    cpuUs: median(runs.map((usage) => usage.cpuUs)) / (2 * FILE_RECORDS),
    peakMb: Math.max(...runs.map((usage) => usage.peakMb)),
  };
}

async function measureAll(name, env) {
  const rows = { SDK: await measure(clients.sdk, name, env) };
  if (name === "ranges") {
    rows["SDK, pages of 10"] = await measure(clients.sdkSmallPages, name, env);
  }
  rows.floor = await measure(clients.floor, name, env);
  rows.actstore = await measure(clients.actstore, name, env);
  if (name === "write") {
    rows["actstore put"] = await measureProgram(env);
  }
  return rows;
}

const figure = (value) => (value >= 1000 ? value.toFixed(0) : (value?.toPrecision(3) ?? "-"));

function printLine(work, client, ...cells) {
  console.log(work.padEnd(8) + client.padEnd(17) + cells.map((cell) => cell.padStart(9)).join(""));
}

function printRows(name, rows) {
  for (const [client, row] of Object.entries(rows)) {
    const cells = ["cpuUs", "peakMb", "p50_ms", "p99_ms"].flatMap((column) => [
      figure(row[column]),
      row[column] && row !== rows.SDK ? `${figure(rows.SDK[column] / row[column])}x` : "",
    ]);
    printLine(name, client, ...cells);
  }
}

async function compare(names, tls) {
  console.log(`\n${tls ? "With" : "Without"} TLS. A ratio is the SDK's figure over the row's.`);
  const columns = ["CPU us", "peak MB", "p50 ms", "p99 ms"];
  printLine("work", "client", ...columns.flatMap((column) => [column, "ratio"]));
  for (const name of names) {
    printRows(name, await withStore(tls, works[name], (env) => measureAll(name, env)));
  }
}

try {
  const names = chosen.length > 0 ? chosen : Object.keys(works);
  for (const name of names) {
    assert.ok(Object.hasOwn(works, name), `${name} is not one of ${Object.keys(works)}`);
  }
  const request =
    "req -x509 -newkey rsa:2048 -nodes -subj /CN=sim -addext subjectAltName=IP:127.0.0.1";
  await run("openssl", [...request.split(" "), "-out", certificate, "-keyout", privateKey]);
  console.log(`${cpus().length} x ${cpus()[0].model}, Node.js ${process.version}`);
  await compare(names, false);
  await compare(names, true);
  console.log(`\nLoad average: ${loadavg().map((load) => load.toFixed(2)).join(", ")}`);
} finally {
  rmSync(folder, { recursive: true });
}
