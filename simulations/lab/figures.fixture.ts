// The guest loads this too, and has no vitest.
import assert from "node:assert/strict";

export const sum = (values) => [...values].reduce((total, value) => total + value, 0);

/** The share of `values` that pass. It is NaN for none, which fails any comparison. */
export const share = (values, passes) => values.filter(passes).length / values.length;

export const portOf = (report, host) => report.ports.find((port) => port.host === host.name);

/** Prints what a test measured, for the tables in docs/accuracy.md. */
export function measured(what, value) {
  console.log(`measured: ${what}: ${typeof value === "number" ? Number(value.toPrecision(5)) : value}`);
}

export function expectComplete(report) {
  const reasons = report.ports.filter(({ reason }) => reason).map(({ host, reason }) => `${host}: ${reason}`);
  assert.equal(report.status, "complete", [`The report is ${report.status}.`, ...reasons].join("\n"));
}
