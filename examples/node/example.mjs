// Stores an activation, reads it back in three ways, and meets an error.
import { randomBytes } from 'node:crypto';
import { ActstoreError, Store } from 'actstore';

const activationId = randomBytes(16).toString('hex');
const store = await Store.open(':memory:');
try {
  await store.put({
    namespace: 'guest', name: 'hello', subject: 'guest', version: '0.0.1',
    activationId, start: Date.now() - 40, end: Date.now(), publish: false,
    response: { statusCode: 0, result: { greeting: 'Hello' } }, logs: [], annotations: [],
  });
  console.log('result:', (await store.get('guest', activationId)).json().response.result);
  for await (const summary of store.listAll('guest', { since: '15m' })) {
    console.log('listed:', summary.name);
  }
  const signal = AbortSignal.timeout(10_000);
  for await (const record of store.follow('guest', { since: '15m', signal })) {
    console.log('followed:', record.activationId);
    break;
  }
  await store.delete('guest', activationId);
  console.log('left:', await store.count('guest'));
  await store.get('guest', activationId);
} catch (error) {
  if (!(error instanceof ActstoreError && error.status === 'not_found')) {
    throw error;
  }
  console.log(`${error.status}: ${error.message}`);
} finally {
  await store.close();
}
