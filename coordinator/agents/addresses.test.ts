import { expect, test } from "vitest";
import { AddressBook } from "./addresses.ts";

test("an address names a host only while no other has it", () => {
  const book = new AddressBook();
  book.announce("a", ["10.0.0.1", "172.17.0.2"]);
  book.announce("b", ["10.0.0.2", "172.17.0.2"]);
  expect(["10.0.0.1", "10.0.0.2", "172.17.0.2"].map((address) => book.hostOf(address))).toEqual(["a", "b", undefined]);
  book.announce("a", []);
  expect(["10.0.0.1", "172.17.0.2"].map((address) => book.hostOf(address))).toEqual([undefined, "b"]);
});
