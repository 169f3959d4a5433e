import { describe, expect, test } from "vitest";
import { toSparse } from "../../events/samples/sparse.ts";
import { clock, countingHost, reportOf, wave } from "../../testing/sets.fixture.ts";
import { largestSenders } from "../far-ends.ts";

const at = (...spans) => wave(2000, spans);
const sparse = (...spans) => toSparse(at(...spans));
const V6 = { rx: "2001:db8::1", tx: "2001:db8::2" };
const V4 = { rx: "10.0.0.1", tx: "10.0.0.2" };

/** By default 100 packets leave at 1000 ms, 34 of them are lost with no hole to show it, and are sent again at 1205 ms. */
function capture({
  addresses = V6,
  exact = false,
  talks = [{}],
  sent = {},
  receiver = {},
  sender = {},
  more = [],
} = {}) {
  const ingress = at([1000, 4, 24_981], [1205, 17, 3028]);
  const received = talks.map((talk) => ({ task: "db", address: addresses.tx, ingress, ...talk }));
  const rx = countingHost("rx", received, { exact, addresses: [addresses.rx], repeatsCounted: true, ...receiver });
  const talk = {
    task: "shuffle",
    address: addresses.rx,
    egress: at([1000, 1, 151_400], [1205, 17, 3028]),
    resentBytes: 34 * 1514,
    resentPackets: sparse([1205, 17, 2]),
    ...sent,
  };
  const tx = countingHost("tx", [talk, ...more], {
    rack: "r2",
    addresses: [addresses.tx],
    repeatsCounted: true,
    ...sender,
  });
  const peers = [{ address: addresses.tx, host: "tx", rack: "r2", site: null }];
  return { alone: reportOf([rx], { peers }), both: reportOf([rx, tx], { peers, farEnds: ["tx"] }) };
}
const lossOf = (options) => capture(options).both.ports[0].loss;

test("a far end names the sending task, and is no part of the rack", () => {
  const { alone, both } = capture();
  expect(alone.bursts[0].senders).toMatchObject([{ host: "tx", task: null }]);
  expect(largestSenders(alone)).toEqual([{ host: "tx", receiver: "rx" }]);
  expect(both.bursts[0].senders).toMatchObject([{ host: "tx", rack: "r2", task: "shuffle" }]);
  expect([both.status, both.ports.map(({ host }) => host), both.tasks.map(({ task }) => task)]).toEqual([
    "complete",
    ["rx"],
    ["db"],
  ]);
});

describe("a sender's resends", () => {
  test("count a tail loss that the receiver could not see, in the burst that lost it", () => {
    const { alone, both } = capture();
    expect(alone.ports[0].loss).toMatchObject({ packets: 0, exact: false });
    expect(both.ports[0].loss).toMatchObject({ packets: 34, exact: true, evidence: ["sender"] });
    expect(both.bursts).toMatchObject([{ startBucket: 1000, lossy: true, lostPackets: 34 }]);
    expect(both.tasks).toMatchObject([{ task: "db", lostPackets: 34, lossExact: true }]);
  });

  test("count neither what arrived twice nor what the receiver had counted", () => {
    expect(lossOf({ talks: [{ duplicates: sparse([1210, 5, 2]) }] })).toMatchObject({ packets: 24, exact: true });
    expect(lossOf({ talks: [{ duplicates: sparse([1205, 17, 2]) }] })).toMatchObject({ packets: 0, exact: true });
    expect(lossOf({ talks: [{ lost: at([1002, 1, 20]) }] })).toMatchObject({ packets: 34, exact: true });
  });

  test("blame no task where two were receiving", () => {
    const ingress = at([1000, 4, 12_490], [1205, 17, 1514]);
    const { both } = capture({ talks: [{ ingress }, { task: "web", ingress }] });
    expect(both.ports[0].loss).toMatchObject({
      packets: 34,
      exact: true,
      tasks: [{ task: "unattributed", packets: 34 }],
    });
    expect(both.tasks.find(({ task }) => task === "db")).toMatchObject({ lostPackets: 0, lossExact: false });
  });

  test("draw no steady flow's loss to a burst of long ago", () => {
    const ingress = wave(2000, [[1000, 4, 15_000]], 5000);
    const sent = { egress: ingress, resentBytes: 1514, resentPackets: sparse([1205, 1, 1]) };
    const { both } = capture({ talks: [{ ingress }], sent });
    expect([both.ports[0].loss.packets, both.burstCounts.lossy]).toEqual([1, 0]);
  });

  const other = { task: "shuffle", address: "other", resentPackets: sparse([1205, 1, 1]) };
  test.each([
    ["one lies at the window's edge", 34, { sent: { resentPackets: sparse([5, 1, 3], [1205, 17, 2]) } }],
    ["the last may have been lost too", 35, { sent: { resentPackets: sparse([1205, 17, 2], [1620, 1, 1]) } }],
    ["the sender's full table hid some", 34, { more: [other] }],
    ["another sender gave no account", 34, { talks: [{}, { address: "2001:db8::9", ingress: at([5, 1, 100]) }] }],
    ["the receiver saw more loss than they show", 40, { talks: [{ lost: at([1002, 1, 40]) }] }],
    [
      "the receiver's full table hid duplicates",
      0,
      { talks: [{}, { address: "other", ingress: at(), duplicates: sparse([9, 1, 1]) }] },
    ],
    ["the receiver did not count duplicates", 0, { receiver: { repeatsCounted: undefined } }],
    ["the sender did not count them", 0, { sender: { repeatsCounted: undefined } }],
    ["the sender's clock has no bound", 0, { sender: { clock: clock(null) } }],
    ["the sender did not see these flows", 0, { sent: { egress: at([1000, 1, 60_000]) } }],
    ["they went to another port", 0, { sent: { egress: at([1000, 1, 900_000]) } }],
  ])("give only a lower bound where %s", (_, packets, options) => {
    expect(lossOf(options)).toMatchObject({ packets, exact: false });
  });
});

test("a loss that was dated by a timeout alone moves to when its packet was sent", () => {
  const talks = [{ ingress: at([700, 1, 1514], [930, 1, 1514]), lost: at([725, 1, 1]) }];
  const sent = { egress: at([700, 1, 3028], [930, 1, 1514]), resentBytes: 1514, resentPackets: sparse([930, 1, 1]) };
  const { alone, both } = capture({ addresses: V4, exact: true, talks, sent });
  expect([alone, both].map(({ ports }) => ports[0].loss.series.indexOf(1))).toEqual([725, 700]);
  expect(both.ports[0].loss).toMatchObject({ packets: 1, exact: true, evidence: ["ip-id"] });
});
