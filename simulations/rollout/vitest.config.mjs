const MINUTE = 60_000;

export default {
  test: {
    include: ["simulations/rollout/*.test.mjs"],
    reporters: ["verbose"],
    testTimeout: 30 * MINUTE,
    hookTimeout: 45 * MINUTE,
  },
};
