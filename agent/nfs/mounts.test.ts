import { expect, test } from "vitest";
import { mountsCheck } from "../doctor/nfs.ts";
import { nfsMounts, nfsSources } from "./mounts.ts";

const line = (device, source, options = "proto=tcp", type = "nfs4") =>
  `40 25 ${device} / /mnt/x rw,relatime shared:1 - ${type} ${source} rw,vers=4.2,${options},addr=10.2.0.1\n`;

test("a device is named by its source, or by the folder that holds all of its mounts", () => {
  const mountinfo = [
    line("8:1", "/dev/sda1", "", "ext4"),
    line("0:30", "nfsd", "", "nfsd"),
    line("0:40", "files:/home/ada"),
    line("0:40", "files:/home/bo/src"),
    line("0:41", "[fd00::1]:/raw\\040data", "proto=tcp6", "nfs"),
    line("0:42", "files:/a"),
    line("0:42", "files:/b"),
  ];
  expect(Object.fromEntries(nfsSources(mountinfo.join("")))).toEqual({
    "0:40": "files:/home",
    "0:41": "[fd00::1]:/raw data",
    "0:42": "files:/",
  });
});

test("doctor names the mounts whose traffic is not traced", () => {
  const check = (...options) =>
    mountsCheck(nfsMounts(options.map((one, n) => line(`0:${n}`, `f:/${n}`, one)).join("")));
  expect(check("proto=tcp,port=0", "port=2049", "mountport=635").status).toBe("ok");
  expect(check("proto=tcp", "proto=rdma", "port=20490")).toMatchObject({
    status: "warn",
    message: expect.stringMatching(/leaves out f:\/1(,| and) f:\/2\.$/),
  });
});
