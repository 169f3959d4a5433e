// Periods that a test writes itself, for a real coordinator.

import { formatTime } from "../base/units.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { encodePeriod } from "../events/wan/period.ts";
import { until } from "./rack.fixture.ts";

export const SITES = "sites: { chi: 10.1.0.0/16, nyc: 10.2.0.0/16 }\n";
/** About an hour ago, at the start of a five-minute cell. */
const ORIGIN_US = (Math.floor(Date.now() / 300_000) - 12) * 300_000_000;

export const atUs = (seconds) => ORIGIN_US + seconds * 1_000_000;
export const at = (seconds) => formatTime(atUs(seconds));

/** Ten seconds of a host whose name starts with its site's. Rows are [user, program, task, direction, bytes, mount]. */
export function period(host, fromS, rows, { strayBytes = 0, candidates = [] } = {}) {
  const site = host.slice(0, 3);
  const remoteSite = site === "chi" ? "nyc" : "chi";
  const ports = ["egress", "ingress"].map((direction) => {
    const bytes = rows.reduce((total, row) => total + (row[3] === direction ? row[4] : 0), 0);
    return { remoteSite, direction, bytes: bytes && bytes + strayBytes, packets: Math.ceil(bytes / 1000) };
  });
  const named = rows.map(([user, program, task, direction, bytes, mount]) => ({
    user,
    program,
    task,
    remoteSite,
    direction,
    bytes,
    mount,
  }));
  const span = { startUs: atUs(fromS), endUs: atUs(fromS + 10) };
  return { version: 1, host, rack: site, site, ...span, rows: named, ports, candidates };
}

/** As an agent does: again and again, until each is confirmed. */
export async function deliver(bus, periods) {
  const waiting = new Set(periods);
  const stops = periods.map((one) =>
    bus.subscribe(SUBJECTS.toAgent(one.host), ({ data }) => {
      const { type, startUs } = JSON.parse(Buffer.from(data).toString());
      if (type === "confirm-period" && startUs === one.startUs) waiting.delete(one);
    }),
  );
  await until(() => {
    for (const one of waiting) bus.publish(SUBJECTS.ledger(one.host), encodePeriod(one));
    if (waiting.size > 0) throw new Error(`${waiting.size} periods are not confirmed`);
  });
  for (const stop of stops) stop();
}
