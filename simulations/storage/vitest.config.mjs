const MINUTE = 60_000;

export default {
  test: {
    include: ["simulations/storage/*.test.mjs"],
    reporters: ["verbose"],
    fileParallelism: false,
    testTimeout: 15 * MINUTE,
    hookTimeout: 20 * MINUTE,
  },
};
