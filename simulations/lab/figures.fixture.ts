import { expect } from "vitest";

export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The share of `values` that pass. It is NaN for none, which fails any comparison. */
export const share = (values, passes) => values.filter(passes).length / values.length;

export const portOf = (report, host) => report.ports.find((port) => port.host === host.name);

/** Prints what a test measured, for the table in docs/lab.md. */
export function measured(what, value) {
  console.log(`measured: ${what}: ${typeof value === "number" ? Number(value.toPrecision(5)) : value}`);
}

export function expectComplete(report) {
  const reasons = report.ports.filter(({ reason }) => reason).map(({ host, reason }) => `${host}: ${reason}`);
  expect(report.status, reasons.join("\n")).toBe("complete");
}
