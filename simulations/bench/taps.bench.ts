import { FlowPrograms } from "../../bpf/flows/programs.ts";
import { TapTable } from "../../bpf/flows/taps.ts";
import { openLab } from "../lab/lab.ts";
import { addNamespace } from "../lab/namespace.ts";
import { nodeProgram } from "../lab/system.ts";
import { median, type Row } from "./benchmark.ts";
import { loadYardstick, reversed, tcpFrame, timeDrivenNs } from "./kernel/yardstick.ts";

export const title = "What a virtual machine's tap adds to each packet, and how long many taps take to follow";

const ROUNDS = 15;
const TAPS = 100;
const HOLDER = { pid: 1, uid: 0, cgroupId: 1n, thread: "qemu", startedMs: 0 };

export async function run(): Promise<Row[]> {
  return [...packetRows(), ...(await followingRows())];
}

function packetRows(): Row[] {
  const yardstick = loadYardstick();
  const { object } = new FlowPrograms({ ports: 1, rootCgroupId: 0n });
  try {
    return [false, true].map((outbound) => {
      // A test run's frame is one that lo sends, and what a macvtap sends is from its guest.
      new TapTable(object.map("taps")).write({ name: "lo", ifindex: 1, isMacvtap: outbound, holder: HOLDER });
      const frame = outbound ? reversed(tcpFrame(4, 0)) : tcpFrame(4, 0);
      const driven = (program: number): number => timeDrivenNs(yardstick, program, frame, 1, outbound);
      const ratios = Array.from({ length: ROUNDS }, () => {
        const emptyNs = driven(yardstick.program("empty"));
        const clockNs = driven(yardstick.program("clock_only")) - emptyNs;
        return (driven(object.program("rackscope_tap")) - emptyNs) / clockNs;
      });
      const what = `A packet ${outbound ? "from" : "to"} a guest, against a program that only reads the clock`;
      return { what, measured: `${median(ratios).toFixed(2)}×` };
    });
  } finally {
    object.close();
    yardstick.close();
  }
}

async function followingRows(): Promise<Row[]> {
  const lab = openLab();
  try {
    const host = addNamespace(lab, "host");
    const names = Array.from({ length: TAPS }, (_, n) => `vnet${n}`);
    host.ip(...names.flatMap((name) => [`tuntap add ${name} mode tap`, `link set ${name} up`]));
    const output = await host.spawn([...nodeProgram("bench/kernel/follow-taps"), host.cgroupRoot, ...names]).output();
    const { allMs, stallMs }: Record<"allMs" | "stallMs", number> = JSON.parse(output);
    return [
      { what: `From arming until ${TAPS} taps are followed`, measured: `${allMs.toFixed(0)} ms` },
      { what: "The longest that the agent stands still meanwhile", measured: `${stallMs.toFixed(0)} ms` },
    ];
  } finally {
    await lab.close();
  }
}
