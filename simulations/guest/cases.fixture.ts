import { ledgerCases } from "../../agent/wan/testing/guest-case.fixture.ts";
import { replay } from "../../bpf/testing/captures.fixture.ts";
import { longLossCases, lossCases } from "../../bpf/testing/loss-cases.fixture.ts";
import { ownerCases } from "../../bpf/testing/owner-cases.fixture.ts";
import { packetCases } from "../../bpf/testing/packet-cases.fixture.ts";
import type { Cases } from "../../bpf/testing/rig.fixture.ts";
import { safetyCases } from "../../bpf/testing/safety-cases.fixture.ts";
import { socketCases } from "../../bpf/testing/socket-cases.fixture.ts";
import { guestTapCases, longTapCases, tapCases } from "../../bpf/testing/tap-cases.fixture.ts";
import { AS_USER, guestCases, longGuestCases } from "./guest-cases.fixture.ts";

/** `captures` were read outside the guest, which has no tshark. With no pattern, the long cases are left out. */
export function chosenCases(captures, pattern: string): Cases {
  const replays = captures.map((capture) => [`agrees with tshark on ${capture.name}`, (rig) => replay(rig, capture)]);
  const all = {
    ...ledgerCases(AS_USER),
    ...packetCases,
    ...Object.fromEntries(replays),
    ...socketCases,
    ...safetyCases,
    ...ownerCases,
    ...tapCases,
    ...(pattern && { ...longTapCases, ...guestTapCases }),
    ...lossCases,
    ...(pattern && longLossCases),
    ...guestCases,
    ...(pattern && longGuestCases),
  };
  return Object.fromEntries(Object.entries(all).filter(([name]) => new RegExp(pattern).test(name)));
}
