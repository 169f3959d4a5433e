// A simulated link to an NFS server, which knows whose each byte was.
const HEADERS = 1514 / 1448;
export const SERVER = "10.2.0.1";

export const causeOf = (uid, mount = "files:/home") => ({
  uid,
  mount,
  process: { kind: "socket", cgroupId: BigInt(uid), ancestorIds: [], uid, pid: uid, thread: "dd" },
});

/**
 * Each user keeps `depth` requests of `bytes` outstanding from `fromUs` to `toUs`. Their data crosses the link one
 * request after another, and the server takes `serverUs` over each. `truth` has each user's wire bytes, cell by cell.
 */
export function simulate(users, { way, bytesPerUs, serverUs, cellUs, cells }) {
  const truth = users.map(() => new Array(cells).fill(0));
  const requests = [];
  const due = users.flatMap(({ depth, fromUs }, user) => Array.from({ length: depth }, () => ({ user, atUs: fromUs })));
  for (let freeUs = 0; due.length > 0; ) {
    const { user, atUs } = due.shift();
    const { who, bytes, toUs: stopUs } = users[user];
    const startUs = Math.max(freeUs, way === "ingress" ? atUs + serverUs : atUs);
    freeUs = startUs + (bytes * HEADERS) / bytesPerUs;
    for (let cell = Math.floor(startUs / cellUs); cell * cellUs < freeUs && cell < cells; cell++) {
      truth[user][cell] += (Math.min(freeUs, (cell + 1) * cellUs) - Math.max(startUs, cell * cellUs)) * bytesPerUs;
    }
    const toUs = way === "ingress" ? freeUs : freeUs + serverUs;
    const [sentBytes, receivedBytes] = way === "ingress" ? [0, bytes] : [bytes, 0];
    requests.push({ who, server: SERVER, fromUs: atUs, toUs, requests: 1, sentBytes, receivedBytes });
    if (toUs < stopUs) due.push({ user, atUs: toUs });
    due.sort((a, b) => a.atUs - b.atUs);
  }
  const wire = truth[0].map((_, cell) => Math.round(sum(truth.map((own) => own[cell]))));
  return { requests, truth, wire };
}

export const sum = (amounts) => [...amounts].reduce((total, amount) => total + amount, 0);
