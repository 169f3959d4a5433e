// The host's RDMA ports, from /sys.
import { existsSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { RDMA_LIMITS } from "../../events/samples/rdma-counters.ts";
import { listFolder, readText } from "../host/files.ts";

export const SYS_RDMA = "/sys/class/infiniband";

export interface RdmaDevice {
  /** mlx5_0/1 */
  name: string;
  folder: string;
  /** Empty for a device in software. */
  driver: string;
  /** `software` sends through the kernel's stack, as rxe and siw do. */
  kind: "software" | "ethernet" | "infiniband";
  /** The network interfaces on the same link. */
  links: string[];
  linkBitsPerSecond: number | null;
}

/** Those that are not down, with virtual functions last. Some of these files ask the firmware, and may block. */
export function findRdmaPorts(root: string): RdmaDevice[] {
  const isVirtual = (device: string): number => Number(existsSync(join(root, device, "device/physfn")));
  return listFolder(root)
    .sort()
    .sort((a, b) => isVirtual(a) - isVirtual(b))
    .flatMap((device) => listFolder(join(root, device, "ports")).flatMap((port) => describe(root, device, port)))
    .slice(0, RDMA_LIMITS.ports);
}

function describe(root: string, device: string, port: string): RdmaDevice[] {
  const [home, folder] = [join(root, device), join(root, device, "ports", port)];
  if (readText(join(folder, "state"))?.endsWith("DOWN")) return [];
  const parent = readText(join(home, "parent"));
  const software = parent !== null || /^(rxe$|Software iWARP)/.test(readText(join(home, "node_desc")) ?? "");
  const kind = software
    ? "software"
    : readText(join(folder, "link_layer")) === "InfiniBand"
      ? "infiniband"
      : "ethernet";
  const named = parent || readText(join(folder, "gid_attrs/ndevs/0"));
  const net = join(home, "device/net");
  const links = named
    ? [named]
    : listFolder(net).filter((link) => Number(readText(join(net, link, "dev_port"))) === Number(port) - 1);
  const gigabits = Number.parseFloat(readText(join(folder, "rate")) ?? "");
  // A device in software makes its rate up.
  const linkBitsPerSecond = !software && gigabits >= 0.001 && gigabits <= 1e5 ? gigabits * 1e9 : null;
  const driver = join(home, "device/driver");
  return [
    {
      name: `${device}/${port}`,
      folder,
      driver: !software && existsSync(driver) ? basename(realpathSync(driver)) : "",
      kind,
      links,
      linkBitsPerSecond,
    },
  ];
}
