import { expect, test } from "vitest";
import { AddressBook } from "./addresses.ts";

test("an address names a host only while no other has it", () => {
  const book = new AddressBook();
  book.announce("a", ["10.0.0.1", "172.17.0.2"], 0);
  book.announce("b", ["10.0.0.2", "172.17.0.2"], 0);
  expect(["10.0.0.1", "10.0.0.2", "172.17.0.2"].map((address) => book.hostOf(address))).toEqual(["a", "b", undefined]);
  book.announce("a", [], 0);
  expect(["10.0.0.1", "172.17.0.2"].map((address) => book.hostOf(address))).toEqual([undefined, "b"]);
});

test("a look back does not name the host that took an address later", () => {
  const book = new AddressBook();
  const atMinutes = (address) => [10, 29, 31].map((minutes) => book.hostOf(address, minutes * 60e6));
  book.announce("a", ["10.0.0.1", "10.9.0.5"], 20 * 60e6);
  book.announce("b", ["10.0.0.2"], 20 * 60e6);
  expect(atMinutes("10.9.0.5")).toEqual(["a", "a", "a"]);
  book.announce("a", ["10.0.0.1"], 25 * 60e6);
  book.announce("b", ["10.0.0.2", "10.9.0.5"], 30 * 60e6);
  book.announce("b", ["10.0.0.2", "10.9.0.5", "10.9.0.6"], 50 * 60e6);
  expect([atMinutes("10.9.0.5"), atMinutes("10.0.0.2")]).toEqual([
    [undefined, "b", "b"],
    ["b", "b", "b"],
  ]);
});
