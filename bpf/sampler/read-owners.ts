import { addon } from "../addon.ts";
import type { BpfObject } from "../object.ts";
import { readPerCpu } from "../per-cpu.ts";
import { KERNEL_SERVICES, type Owner, type OwnerReading } from "../types.ts";
import { OWNER, SLOTS, TALLY } from "./layout.ts";

const BUCKETS_PER_READ = 250;

/** The owners that had traffic. */
export function readOwners(object: BpfObject, buckets: number): OwnerReading[] {
  const records = new BigUint64Array(SLOTS * OWNER.words);
  addon().readMemory(object.map("owners"), records, 0);

  // A CPU's last bucket is still in its tally, so every slot with traffic shows here.
  const readings = new Map<number, OwnerReading>();
  readPerCpu({ map: object.map("tallies"), entries: SLOTS, words: TALLY.words }, (slot, values, at) => {
    const field = (word: number): number => values[at + word] ?? 0;
    const egressBytes = field(TALLY.egressLow) + field(TALLY.egressHigh) * 2 ** 32;
    if (egressBytes === 0 && field(TALLY.ingressBytes) === 0) return;
    const reading = readings.get(slot) ?? {
      owner: ownerOf(slot, records),
      ingress: new Uint32Array(buckets),
      egressBytes: 0,
    };
    readings.set(slot, reading);
    reading.egressBytes += egressBytes;
    add(reading.ingress, field(TALLY.bucket), field(TALLY.ingressBytes));
  });

  const cells = new Uint32Array(BUCKETS_PER_READ * SLOTS);
  for (let first = 0; first < buckets; first += BUCKETS_PER_READ) {
    const count = Math.min(BUCKETS_PER_READ, buckets - first);
    addon().readMemory(object.map("owner_buckets"), cells.subarray(0, count * SLOTS), first * SLOTS * 4);
    for (const [slot, { ingress }] of readings) {
      for (let row = 0; row < count; row++) add(ingress, first + row, cells[row * SLOTS + slot] ?? 0);
    }
  }
  return [...readings.values()];
}

function add(series: Uint32Array, bucket: number, bytes: number): void {
  series[bucket] = (series[bucket] ?? 0) + bytes;
}

function ownerOf(slot: number, records: BigUint64Array): Owner {
  if (slot === 0) return { kind: "overflow" };
  const service = KERNEL_SERVICES[slot - 1];
  if (service) return { kind: "kernel", service };
  const record = records.subarray(slot * OWNER.words, (slot + 1) * OWNER.words);
  const cgroupId = record[OWNER.cgroupId] ?? 0n;
  const ancestorIds = [...record.subarray(OWNER.lineage)].filter((id) => id !== 0n && id !== cgroupId).reverse();
  return { kind: "cgroup", cgroupId, ancestorIds, uid: Number(record[OWNER.uid]) };
}
