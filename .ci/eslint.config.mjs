import js from '@eslint/js';

// The linter runs on Node.js too, so its globals are the ones that our scripts may use.
const globals = Object.fromEntries(
  Object.getOwnPropertyNames(globalThis).map((name) => [name, 'readonly']),
);

export default [
  js.configs.recommended,
  {
    languageOptions: { globals },
    rules: { curly: 'error', eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' },
  },
];
