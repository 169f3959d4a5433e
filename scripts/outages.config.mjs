// Each of these waits out a real outage, so `npm test` leaves them to `npm run test:outages`. They need root.
const include = ["simulations/fleet/partition.test.mjs", "coordinator/full-disk.test.mjs"];
export default { test: { include, testTimeout: 300_000, fileParallelism: false } };
