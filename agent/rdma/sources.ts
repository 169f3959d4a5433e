// Where each driver keeps each counter, in what unit, and how often it is worth reading. docs/rdma.md gives the evidence.
import { join } from "node:path";
import { driverCounterNames, driverCounters, jiffyUs } from "../../bpf/rdma.ts";
import type { RdmaCounter } from "../../events/samples/rdma-counters.ts";
import { listFolder, readText, SYS_NET } from "../host/files.ts";
import type { RdmaDevice } from "./devices.ts";

/** Null is a counter that could not be read this time. */
export type Reading = Partial<Record<RdmaCounter, bigint | null>>;

/** Counters that are read together. */
export interface Source {
  read(): Reading;
  /** It is not worth reading more often than this. */
  restUs: number;
  /** A reading sooner than this after the last would come from the kernel's cache. */
  cacheUs: number;
  /** The device hands over new values only this often, whenever it is read. */
  heldUs: Partial<Record<RdmaCounter, number>>;
}

type Files = Partial<Record<RdmaCounter, string[]>>;

/** In `counters/`, which the kernel never caches. Data is in words of four bytes. */
const WORDS: Files = { ingressBytes: ["port_rcv_data"], egressBytes: ["port_xmit_data"] };
const PACKETS: Files = { ingressPackets: ["port_rcv_packets"], egressPackets: ["port_xmit_packets"] };
const WAITS: Files = { sendWaits: ["port_xmit_wait"] };

/** In `hw_counters/`, where each driver has names of its own. The first that can be read counts, and `+` adds. */
const VENDORS: Files = {
  ingressBytes: ["rx_bytes", "rcvd_bytes", "ip4InOctets+ip6InOctets"],
  egressBytes: ["tx_bytes", "sent_bytes", "ip4OutOctets+ip6OutOctets"],
  ingressPackets: ["rx_pkts", "rcvd_pkts", "ip4InPkts+ip6InPkts"],
  egressPackets: ["tx_pkts", "sent_pkts", "ip4OutPkts+ip6OutPkts"],
  markedPackets: ["np_ecn_marked_roce_packets", "rx_ecn_marked_pkts", "RxECNMrkd"],
  notificationsSent: ["np_cnp_sent", "tx_cnp_pkts", "np_cnp_pkts", "cnpSent"],
  notificationsHandled: ["rp_cnp_handled", "rx_cnp_pkts", "cnpHandled"],
  outOfSequence: ["out_of_sequence", "oos_drop_count", "out_of_seq_request"],
  sequenceErrors: ["packet_seq_err", "seq_err_naks_rcvd", "rcvd_seq_err"],
};

/** In `ethtool -S`: the priorities' pauses and the whole link's, as mlx5, bnxt_en and ice name them. */
const PAUSES = {
  pausesReceived: /^(rx_(prio\d|global)_pause|rx_(pfc|pause)_frames|rx_priority_\d_xoff\.nic|link_xoff_rx\.nic)$/,
  pausesSent: /^(tx_(prio\d|global)_pause|tx_(pfc|pause)_frames|tx_priority_\d_xoff\.nic|link_xoff_tx\.nic)$/,
};

/** Each file of `counters/` is a command to the firmware, so bytes get most of the time. */
const LESSER_REST_US = 20_000;
/** A driver fetches all of its counters for one, under a lock that all interfaces share. */
const PAUSE_REST_US = 100_000;
const SECOND_US = 1_000_000;
const DEFAULT_LIFESPAN_MS = 10;
/** A counter of 32 bits stops here, and does not wrap. */
const SATURATED = 0xffff_ffffn;

export interface Ethtool {
  names: typeof driverCounterNames;
  values: typeof driverCounters;
}

export function sourcesOf(
  { folder, driver, kind, links }: RdmaDevice,
  ethtool: Ethtool = { names: driverCounterNames, values: driverCounters },
): Source[] {
  // Broadcom's firmware copies its traffic counters to the host once a second.
  const heldUs = driver.startsWith("bnxt") ? every({ ...WORDS, ...PACKETS }, SECOND_US) : {};
  const standard = (files: Files, unit: bigint, restUs: number): Source[] =>
    reader(files, (name) => {
      const value = readCount(join(folder, "counters", name));
      return value === null || value === SATURATED ? null : value * unit;
    }).map((read) => ({ read, restUs, cacheUs: 0, heldUs }));
  const sources = [
    ...standard(WORDS, 4n, 0),
    ...standard({ ...PACKETS, ...(kind === "infiniband" && WAITS) }, 1n, LESSER_REST_US),
  ];

  const found = new Set(sources.flatMap((source) => Object.keys(source.read())));
  const wanted = Object.fromEntries(Object.entries(VENDORS).filter(([name]) => !found.has(name)));
  // A device with one port may keep them for itself.
  const places = [folder, ...(listFolder(join(folder, "..")).length === 1 ? [join(folder, "../..")] : [])];
  const [vendor] = places.flatMap((place) =>
    reader(wanted, (name) => readCount(join(place, "hw_counters", name))).map((read): Source => {
      const lifespanMs = Number(readCount(join(place, "hw_counters/lifespan")) ?? DEFAULT_LIFESPAN_MS);
      // The cache lasts to the end of the jiffy in which its lifespan ends.
      const cacheUs = lifespanMs * 1000 + jiffyUs();
      return { read, restUs: cacheUs, cacheUs, heldUs };
    }),
  );
  return [...sources, ...(vendor ? [vendor] : []), ...(kind === "ethernet" ? pauses(links, driver, ethtool) : [])];
}

/** One that reads those of the counters that exist, or none. */
function reader(files: Files, readOne: (name: string) => bigint | null): Source["read"][] {
  const total = (names: string): bigint | null => addUp(names.split("+").map(readOne));
  const chosen = Object.entries(files).flatMap(([counter, choices]) => {
    const names = choices.find((choice) => total(choice) !== null);
    return names ? [[counter, names] as const] : [];
  });
  return chosen.length > 0 ? [() => Object.fromEntries(chosen.map(([counter, names]) => [counter, total(names)]))] : [];
}

function pauses(links: string[], driver: string, ethtool: Ethtool): Source[] {
  const lists = links.flatMap(membersOf).map((link) => ({ link, names: ethtool.names(link) }));
  const counters = Object.entries(PAUSES).flatMap(([counter, pattern]) => {
    const places = lists.map(({ names }) => names.flatMap((name, at) => (pattern.test(name) ? at : [])));
    return places.flat().length > 0 ? [{ counter, places }] : [];
  });
  const read = (): Reading => {
    const values = lists.map(({ link, names }) => ethtool.values(link, names.length));
    return Object.fromEntries(
      counters.map(({ counter, places }) => [
        counter,
        addUp(places.flatMap((own, link) => own.map((at) => values[link]?.[at] ?? null))),
      ]),
    );
  };
  // mlx5 asks its firmware each time. Others may answer from a copy that a timer renews.
  const heldUs = driver.startsWith("mlx5") ? {} : every(PAUSES, SECOND_US);
  return counters.length > 0 ? [{ read, restUs: PAUSE_REST_US, cacheUs: 0, heldUs }] : [];
}

/** RoCE over a bond is one RDMA port on several Ethernet ports. */
function membersOf(link: string): string[] {
  const lowers = listFolder(join(SYS_NET, link)).flatMap((entry) => /^lower_(.+)/.exec(entry)?.[1] ?? []);
  return lowers.length > 0 ? lowers.flatMap(membersOf) : [link];
}

/** A file may be missing, fail, or hold "N/A (no PMA)". */
function readCount(path: string): bigint | null {
  const text = readText(path);
  return text && /^\d{1,20}$/.test(text) ? BigInt(text) : null;
}

function addUp(values: (bigint | null)[]): bigint | null {
  return values.reduce((sum, value) => (sum === null || value === null ? null : sum + value), 0n);
}

function every(counters: object, us: number): Source["heldUs"] {
  return Object.fromEntries(Object.keys(counters).map((name) => [name, us]));
}
