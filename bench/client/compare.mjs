// Runs each work with each client against one simulator, and prints a table for each transport.
// Usage: node compare.mjs BUILD_FOLDER PEERS_FOLDER [WORK | CLIENT | TRANSPORT]...
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { cpus, loadavg, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { record } from "./records.mjs";

const MINUTE_MS = 60000;
const WINDOWS = 5;
const FILE_RECORDS = 20000;
const FILE_RUNS = 3;

// The records of `ranges` started before the view is complete, so the primary must list them.
// `page` is how many rows an SDK asks of a range at a time.
const works = {
  write: { inFlight: 64, stored: 200, ageMs: MINUTE_MS, page: 200 },
  get: { inFlight: 64, stored: 2000, ageMs: MINUTE_MS, page: 200 },
  view: { inFlight: 8, stored: 2000, ageMs: MINUTE_MS, page: 200 },
  ranges: { inFlight: 1, stored: 12000, ageMs: 2880 * MINUTE_MS, page: 10 },
};

const [build, peers, ...chosen] = process.argv.slice(2);
const built = (name) => resolve(build, name);
const run = promisify(execFile);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const folder = mkdtempSync(join(tmpdir(), "actstore-bench-"));
const [certificate, privateKey] = [join(folder, "cert.pem"), join(folder, "key.pem")];
const trustStore = join(folder, "trust.jks");

const node = [process.execPath, fileURLToPath(new URL("sdk.mjs", import.meta.url))];
const java = [
  ...["java", "-XX:+UseSerialGC", "-Xmx256m", `-Djavax.net.ssl.trustStore=${trustStore}`],
  ...["-cp", `${resolve(peers, "java")}/*:${resolve(peers, "classes")}`, "SdkClient"],
];
const compiled = (program) => ({ command: [program], warmUpMs: 700, windowMs: 300, runs: 3 });
const clients = {
  node: { command: node, warmUpMs: 6000, windowMs: 800, runs: 1 },
  java: { command: java, warmUpMs: 40000, windowMs: 1000, runs: 1 },
  rust: compiled(resolve(peers, "rust/release/bench")),
  floor: compiled(built("bench_client_floor")),
  actstore: compiled(built("bench_client_actstore")),
};
const transports = {
  plain: { protocol: http, options: [] },
  tls: { protocol: https, options: ["--cert", certificate, "--key", privateKey] },
};

/** Those of the table's names that were chosen, or all if none was. */
function choose(table) {
  const names = Object.keys(table).filter((name) => chosen.includes(name));
  return names.length > 0 ? names : Object.keys(table);
}

async function makeCertificate() {
  const request =
    "req -x509 -newkey rsa:2048 -nodes -subj /CN=sim -addext subjectAltName=IP:127.0.0.1 " +
    "-addext basicConstraints=CA:FALSE";
  await run("openssl", [...request.split(" "), "-out", certificate, "-keyout", privateKey]);
  const trust = "-importcert -noprompt -storetype JKS -storepass unused";
  await run("keytool", [...trust.split(" "), "-file", certificate, "-keystore", trustStore]);
}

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

/** How many requests the simulator has served for the two containers. */
async function requestsSoFar({ protocol }, endpoint) {
  let requests = 0;
  for (const container of ["activations", "activations_query"]) {
    const options = { ca: readFileSync(certificate), agent: false };
    const request = protocol.get(`${endpoint}_sim/meters/${container}`, options);
    const [response] = await once(request, "response");
    requests += (await json(response)).total.requests;
  }
  return requests;
}

/** Lends `use` the environment of a new store that holds the work's records. */
async function withStore(transport, work, use) {
  const key = randomBytes(48).toString("base64");
  const options = ["--port", "0", "--ranges", "50", ...transport.options];
  const server = spawn(built("cosmos-sim"), options, {
    env: { COSMOS_SIM_KEY: key },
    stdio: ["ignore", "pipe", "inherit"],
  });
  try {
    const [endpoint] = await once(createInterface(server.stdout), "line");
    const env = {
      PATH: process.env.PATH,
      COSMOS_ENDPOINT: endpoint,
      COSMOS_KEY: key,
      BENCH_PAGE: work.page,
      NODE_EXTRA_CA_CERTS: certificate,
      SSL_CERT_FILE: certificate,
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

async function measure(client, name, transport, env) {
  const { inFlight, stored } = works[name];
  const orders = [name, inFlight, stored, client.warmUpMs, client.windowMs, WINDOWS];
  const sample = JSON.stringify(record(0, Date.now()));
  const before = await requestsSoFar(transport, env.COSMOS_ENDPOINT);
  const usage = await timed([...client.command, ...orders, sample], env);
  const served = (await requestsSoFar(transport, env.COSMOS_ENDPOINT)) - before;
  const report = JSON.parse(usage.stdout);
  const documents = name === "write" && client === clients.actstore ? 2 : 1;
  const requests = served / report.operations / documents;
  assert.ok(requests >= 1, "some operations were answered without a request");
  return { ...report, requests, cpuUs: median(report.cpu_us) / documents, peakMb: usage.peakMb };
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

/**
 * Each run gets a new store, so that none finds the simulator slowed by another's writes. The
 * clients take turns, since the machine's speed drifts. A row is the run of median CPU.
 */
async function measureAll(name, transport) {
  const runs = new Map(choose(clients).map((client) => [client, []]));
  const wanted = ([client, done]) => done.length < clients[client].runs;
  while ([...runs].some(wanted)) {
    for (const [client, done] of [...runs].filter(wanted)) {
      const use = (env) => measure(clients[client], name, transport, env);
      done.push(await withStore(transport, works[name], use));
    }
  }
  const rows = {};
  for (const [client, done] of runs) {
    rows[client] = done.toSorted((a, b) => a.cpuUs - b.cpuUs)[done.length >> 1];
  }
  if (name === "write" && rows.actstore) {
    rows["actstore put"] = await withStore(transport, works[name], measureProgram);
  }
  return rows;
}

const figure = (value) => (value >= 1000 ? value.toFixed(0) : (value?.toPrecision(3) ?? "-"));

function printLine(work, client, ...cells) {
  console.log(work.padEnd(8) + client.padEnd(13) + cells.map((cell) => cell.padStart(9)).join(""));
}

function printRows(name, rows) {
  for (const [client, row] of Object.entries(rows)) {
    const compared = ["cpuUs", "peakMb"].flatMap((column) => [
      figure(row[column]),
      rows.actstore ? `${figure(row[column] / rows.actstore[column])}x` : "",
    ]);
    printLine(name, client, ...compared, ...[row.requests, row.p50_ms, row.p99_ms].map(figure));
  }
}

async function compare(transport) {
  console.log(`\nTransport: ${transport}. A ratio is the row's figure over actstore's.`);
  printLine("work", "client", "CPU us", "ratio", "peak MB", "ratio", "requests", "p50 ms", "p99 ms");
  for (const name of choose(works)) {
    printRows(name, await measureAll(name, transports[transport]));
  }
}

try {
  const known = Object.keys({ ...works, ...clients, ...transports });
  for (const name of chosen) {
    assert.ok(known.includes(name), `${name} is not one of ${known.join(", ")}`);
  }
  await makeCertificate();
  console.log(`${cpus().length} x ${cpus()[0].model}, Node.js ${process.version}`);
  for (const transport of choose(transports)) {
    await compare(transport);
  }
  console.log(`\nLoad average: ${loadavg().map((load) => load.toFixed(2)).join(", ")}`);
} finally {
  rmSync(folder, { recursive: true });
}
