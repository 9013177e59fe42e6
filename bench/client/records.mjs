// The made-up records of the benchmark.
export const NAMESPACE = "orchard";

/** As in meter.c. */
export const storedId = (number) =>
  (Math.imul(number + 1, 2654435761) >>> 0).toString(16).padStart(8, "0").repeat(4);

/** About 1 KB as JSON. */
export const record = (number, start) => ({
  namespace: NAMESPACE,
  name: "thumbnail",
  activationId: storedId(number),
  version: "0.0.3",
  subject: "orchard-ci",
  publish: false,
  start,
  end: start + 85,
  duration: 85,
  response: {
    statusCode: 0,
    size: 197,
    result: {
      source: "https://media.example.com/uploads/2024/autumn/pear-orchard-at-dawn.png",
      sizes: [64, 128, 256].map((width) => ({ width, height: width, bytes: 41 * width })),
    },
  },
  logs: [
    "fetched the source, 2.1 MB",
    'decoded "pear.png" as RGBA',
    "resized to 3 widths",
    "stored 3 files",
  ].map((line) => `2024-10-14T22:13:20.031442117Z stdout: ${line}`),
  annotations: Object.entries({
    path: "orchard/media/thumbnail",
    waitTime: 12,
    kind: "nodejs:20",
    timeout: false,
    limits: { concurrency: 1, logs: 10, memory: 256, timeout: 60000 },
    initTime: 31,
  }).map(([key, value]) => ({ key, value })),
});
