// The sampler in a process of its own, so that a test can choose its namespace and rights, and kill it.
import { readdirSync, readFileSync } from "node:fs";
import { addon } from "../../dist/bpf/addon.js";
import { openSampler, probeKernel } from "../../dist/bpf/index.js";
import { requireLink } from "../../dist/bpf/links.js";
import { BpfObject } from "../../dist/bpf/object.js";

const samplers = new Map();
let otherTool;

const calls = {
  probe: probeKernel,
  status: () => readFileSync("/proc/self/status", "utf8"),
  held: () => ({
    descriptors: readdirSync("/proc/self/fd").length,
    mappings: readFileSync("/proc/self/maps", "utf8").match(/bpf-map/g)?.length ?? 0,
  }),
  // Loading is slow under emulation, and reuse shows that a window leaves nothing behind for the next.
  open(options) {
    const key = JSON.stringify(options);
    if (!samplers.has(key)) samplers.set(key, openSampler(options));
    return key;
  },
  arm: (key, window) => samplers.get(key).arm(window),
  collect: (key) => samplers.get(key).collect(),
  disarm: (key) => samplers.get(key).disarm(),
  /** On TCX, or with the priority and handle that most tools pick. */
  attachOtherTool(name, hook) {
    const { ifindex } = requireLink(name);
    otherTool = new BpfObject("other-tool", { programs: ["other_tool"] });
    const program = otherTool.program("other_tool");
    if (hook === "tcx") return addon().createLink(program, ifindex, 46, 0);
    addon().createClsact(ifindex);
    return addon().addFilter({ ifindex, point: 1, handle: 1, priority: 1 }, program);
  },
  otherToolPackets() {
    const packets = new Uint32Array(1);
    addon().readMemory(otherTool.map(".bss"), packets, 0);
    return packets[0];
  },
};

process.on("message", ([name, ...args]) => {
  try {
    process.send({ value: calls[name](...args) });
  } catch ({ code, message, remedy }) {
    process.send({ error: { code, message, remedy } });
  }
});
