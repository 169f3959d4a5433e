import { expect, test } from "vitest";
import { Book } from "./book.ts";

const WHOLE = { from: 0, to: 1 };
const cgroup = (id, uid) => ({ kind: "cgroup", cgroupId: BigInt(id), ancestorIds: [], uid });
const sent = (uid, program, egressBytes, netns = 1) => ({
  ...{ owner: cgroup(1, uid), program, netns },
  ...{ site: "there", ingressBytes: 0, egressBytes },
});
const offered = (...given) => ({ ...sent(...given), offered: true });
const name = (owners) =>
  owners.map(({ kind, cgroupId, uid }) =>
    kind === "cgroup"
      ? { task: cgroupId < 100n ? `systemd:${cgroupId}` : `slurm:${cgroupId}`, user: uid ? `u${uid}` : "root" }
      : { task: "other", user: null },
  );

function rowsOf(charges) {
  const book = new Book();
  book.add(charges, [], WHOLE);
  return book.close(name).rows.map(({ user, program, bytes }) => `${user} ${program} ${bytes}`);
}

test("a relay's bytes go to its user's containers, and other traffic stays as it was", () => {
  const relayed = [sent(1, "pasta.avx2", 1000), offered(1, "curl", 600, 2), offered(1, "pip", 300, 3)];
  const others = [sent(1, "ssh", 50), sent(1, "old", 5, 0), sent(2, "nginx", 70, 4), sent(3, "slirp4netns", 9)];
  const routed = [sent(1, "git", 20, 5), offered(1, "git", 19, 5), offered(1, "ssh", 45)];
  expect(rowsOf([...relayed, ...others, ...routed]).sort()).toEqual(
    ["u1 git 20", "u1 curl 667", "u1 pip 333", "u1 ssh 50", "u1 old 5", "u2 nginx 70", "u3 slirp4netns 9"].sort(),
  );
});

test("a period with too many owners keeps its total", () => {
  const rows = rowsOf(Array.from({ length: 20_000 }, (_, n) => sent(1, `program-${n}`, 3)));
  expect(rows).toHaveLength(16_385);
  expect(rows.at(-1)).toBe(`other other ${3 * (20_000 - 16_384)}`);
});

test("mounts stay apart, and there are candidates only while much of NFS has no owner", () => {
  const close = (untraced) => {
    const book = new Book();
    const kernel = { ...sent(0, "", untraced), owner: { kind: "kernel", service: "nfs" } };
    book.add([kernel, ...["f:/a", "f:/b"].map((mount) => ({ ...sent(1, "cp", 500), mount }))], [], WHOLE);
    book.addCandidates([cgroup(100, 7)]);
    return book.close(name);
  };
  expect(close(5)).toMatchObject({ rows: [{ bytes: 5 }, { mount: "f:/a" }, { mount: "f:/b" }], candidates: [] });
  expect(close(100).candidates).toHaveLength(1);
});

test("jobs come before services among too many candidates", () => {
  const book = new Book();
  book.addCandidates([...Array.from({ length: 90 }, (_, n) => cgroup(n, 0)), cgroup(100, 7)]);
  const { candidates } = book.close(name);
  expect(candidates).toHaveLength(64);
  expect(candidates[0]).toEqual({ task: "slurm:100", user: "u7" });
});
