// A made /sys/class/infiniband, laid out as the drivers lay it out. No hardware is behind it.
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

type Files = Record<string, string | number | bigint>;

const zeros = (folder: string, names: string): Files =>
  Object.fromEntries(names.split(" ").map((name) => [`${folder}/${name}`, 0]));

const STANDARD = zeros("counters", "port_rcv_data port_xmit_data port_rcv_packets port_xmit_packets port_xmit_wait");

const MODELS = {
  mlx5: {
    driver: "mlx5_core",
    files: {
      ...STANDARD,
      ...zeros("hw_counters", "np_ecn_marked_roce_packets np_cnp_sent rp_cnp_handled out_of_sequence packet_seq_err"),
    },
  },
  bnxt: {
    driver: "bnxt_en",
    files: zeros(
      "hw_counters",
      "rx_bytes tx_bytes rx_pkts tx_pkts rx_ecn_marked_pkts tx_cnp_pkts rx_cnp_pkts oos_drop_count seq_err_naks_rcvd",
    ),
  },
  irdma: {
    driver: "ice",
    files: zeros("hw_counters", "ip4InOctets ip6InOctets ip4OutOctets ip6OutOctets RxECNMrkd cnpSent cnpHandled"),
  },
  bare: { driver: "unheard_of", files: {} },
} satisfies Record<string, { driver: string; files: Files }>;

/** Replaces files of the port, each at once, so that no reader sees half of a number. */
export type SetFiles = (files: Files) => void;

/** A device with one Ethernet port of 100 Gbit/s. `more` are files of that port. */
export function addRdmaDevice(root: string, name: string, model: keyof typeof MODELS, more: Files = {}): SetFiles {
  const { driver, files } = MODELS[model];
  const set: SetFiles = (changed) => {
    for (const [file, value] of Object.entries(changed)) {
      const path = join(root, name, "ports/1", file);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(`${path}.new`, `${value}\n`);
      renameSync(`${path}.new`, path);
    }
  };
  mkdirSync(join(root, name, "device", driver), { recursive: true });
  symlinkSync(driver, join(root, name, "device/driver"));
  const head = { state: "4: ACTIVE", rate: "100 Gb/sec (4X EDR)", link_layer: "Ethernet", "hw_counters/lifespan": 10 };
  set({ ...head, ...files, ...more });
  return set;
}
