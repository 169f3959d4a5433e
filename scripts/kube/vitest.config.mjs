export default {
  test: { include: ["scripts/kube/*.check.mjs"], testTimeout: 180_000, hookTimeout: 180_000, reporters: ["verbose"] },
};
