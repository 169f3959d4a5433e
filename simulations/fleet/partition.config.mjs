// It takes about a minute, so `npm test` leaves it to `npm run test:partition`.
export default { test: { include: ["simulations/fleet/partition.test.mjs"] } };
