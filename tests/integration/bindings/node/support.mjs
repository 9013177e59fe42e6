import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

export const CASES = JSON.parse(readFileSync(new URL('cases.json', import.meta.url), 'utf8'));
export const KEY = 'YWN0c3RvcmUtc2ltdWxhdG9yLXRlc3Qta2V5LTAwMDAw';

export const idOf = (id) => (typeof id === 'number' ? id.toString(16).padStart(32, '0') : id);
export const numberOf = (record) => parseInt(record.activationId, 16);

export function recordOf(members) {
  const record = { ...CASES.template, ...members };
  return { ...record, activationId: idOf(record.activationId), cause: idOf(record.cause) };
}

export const numbered = (n) =>
  recordOf({ activationId: n, start: 1700000000000 + n, end: 1700000000040 + n });

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) {
    items.push(item);
  }
  return items;
}

/** Gives whether the condition came to hold within ten seconds. */
export async function eventually(condition) {
  for (let tries = 0; tries < 1000 && !condition(); tries++) {
    await sleep(10);
  }
  return condition();
}

/** cosmos-sim on a free port, until this process ends. */
export async function startSimulator(...options) {
  const child = spawn(process.env.COSMOS_SIM, ['--port', '0', ...options],
    { stdio: ['ignore', 'pipe', 2] });
  process.on('exit', () => child.kill());
  const [endpoint] = await once(createInterface(child.stdout), 'line');
  child.stdout.unref();
  child.unref();
  async function control(path, body) {
    const reply = await fetch(`${endpoint}_sim/${path}`,
      { method: 'POST', body: JSON.stringify(body), headers: { connection: 'close' } });
    const text = await reply.text();
    if (!reply.ok) {
      throw new Error(text);
    }
  }
  return {
    keyless: `AccountEndpoint=${endpoint};`,
    connection: `AccountEndpoint=${endpoint};AccountKey=${KEY};`,
    control,
    outage: (outage) => Promise.all(['activations', 'activations_query']
      .map((container) => control(`controls/${container}`, { outage }))),
  };
}
