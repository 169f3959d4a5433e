import { expect, test, vi } from "vitest";
import { nfsChecks } from "./nfs.ts";

vi.mock("../nfs/mounts.ts", async (original) => ({ ...(await original()), hasNfsClient: () => true }));

test("without cgroup v2 nothing is traced, whatever the kernel could do", () => {
  expect(nfsChecks({})).toMatchObject([{ status: "warn", message: "NFS cannot be traced without cgroup v2." }]);
});
