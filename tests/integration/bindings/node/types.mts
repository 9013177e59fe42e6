// The linter compiles this, to check the package's types as a program in TypeScript sees them.
import { Store, UnfinishedError } from 'actstore';

await using store = await Store.open(':memory:', { 'queue.max': 4 }, {
  log: (level, message) => console.log(level.toUpperCase(), message),
  token: async () => ({ token: 'secret', expiresOnTimestamp: Date.now() }),
});

(await store.put({})) satisfies boolean;
(await store.put('{}', { details: true })).charge satisfies number;
(await store.count('guest', { since: new Date(), name: null })) satisfies number;
(await store.get('guest', 'id', { part: 'logs' })).json().logs satisfies string[];
(await store.list('guest', { docs: true })).json()[0].response.success satisfies boolean;
new Error() instanceof UnfinishedError satisfies boolean;
for await (const record of store.export()) {
  record.response.statusCode satisfies number;
}

// @ts-expect-error: a summary has no logs
(await store.list('guest')).json()[0].logs;
// @ts-expect-error: a name is text
await store.list('guest', { name: 7 });
// @ts-expect-error: a follower has no end
store.follow('guest', { upto: '1m' });
