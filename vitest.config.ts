import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const exclude = ["node_modules", "dist", ".tools"];

/** These need root, but measure no traffic in time, so two can run at once. */
const untimed = [
  "agent/{commands,limits}.lab.test.ts",
  "agent/{host,wan}/*.lab.test.ts",
  "{cli,client,coordinator,testing}/**/*.lab.test.ts",
  "simulations/{fleet,rollout}/*.lab.test.ts",
  "simulations/lab/{attribution,faults,sites,switch}.lab.test.ts",
];

/** The guest takes minutes, so it starts first, and the other tests run beside it. */
class GuestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isGuest = ({ moduleId }: TestSpecification): number => Number(moduleId.includes("/simulations/guest/"));
    return (await super.sort(files)).sort((a, b) => isGuest(b) - isGuest(a));
  }
}

export default defineConfig({
  test: {
    sequence: { sequencer: GuestFirst },
    projects: [
      {
        test: {
          name: "unit",
          include: ["**/*.test.ts"],
          exclude: [...exclude, "**/*.lab.test.ts"],
          testTimeout: 60_000,
          hookTimeout: 60_000,
          // The guest keeps one busy, and the others often wait for a server.
          maxWorkers: 3,
          sequence: { groupOrder: 0 },
        },
      },
      {
        test: {
          name: "lab-untimed",
          include: untimed,
          exclude,
          testTimeout: 120_000,
          hookTimeout: 120_000,
          maxWorkers: 2,
          sequence: { groupOrder: 1 },
        },
      },
      {
        // These need root and measure real traffic, so each gets the machine to itself.
        test: {
          name: "lab",
          include: ["**/*.lab.test.ts"],
          exclude: [...exclude, ...untimed],
          testTimeout: 120_000,
          hookTimeout: 120_000,
          fileParallelism: false,
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
});
