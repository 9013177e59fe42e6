// Loads the addon, which has the C library inside it.
import { createRequire } from 'node:module';
import { ActstoreError } from './errors.mjs';

/** @returns {import('./addon.js').Addon} */
function load() {
  try {
    return createRequire(import.meta.url)('./actstore.node');
  } catch (cause) {
    throw new Error('cannot load actstore.node. `npm pack` or build.sh compiles it in bindings/node, '
      + 'for systems like the one that it runs on. It needs libcurl, OpenSSL, SQLite, Expat and '
      + 'zlib', { cause });
  }
}

export const addon = load();
addon.useErrorClass(ActstoreError);
