// It boots a virtual machine in software, so `npm test` leaves it to `npm run test:machine`. It needs root.
export default {
  test: { include: ["simulations/machine/machine.test.mjs"], testTimeout: 120_000, hookTimeout: 180_000 },
};
