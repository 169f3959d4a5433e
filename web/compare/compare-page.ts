import type { Comparison } from "../../events/reports/comparison.ts";
import { comparisonSheet } from "../../formats/comparison.ts";
import { get } from "../api.ts";
import { type Child, choice, h } from "../dom.ts";
import { go, paramsHere } from "../location.ts";
import { empty } from "../parts.ts";
import { live } from "../poll.ts";
import { sheetView } from "../sheet.ts";
import { captureChooser, rangeChooser } from "./choosers.ts";

const KINDS = { captures: "Two captures", ranges: "Two time ranges" };

/** The URL has a rack for time ranges, and none for captures. */
export function comparePage(signal: AbortSignal): Child {
  const { a, b, rack, of } = paramsHere("a", "b", "rack", "of");
  const kind = rack !== undefined || of === "ranges" ? "ranges" : "captures";
  const kinds = choice("Of", KINDS, kind, (of) => go({ of, a: undefined, b: undefined, rack: undefined }));
  const chooser = kind === "ranges" ? rangeChooser({ a, b, rack }) : captureChooser({ a, b }, signal);
  const load = (): Promise<Comparison> => get("compare", { a, b, rack }, signal);
  return [
    h("div", { class: "toolbar" }, h("h1", {}, "Compare"), kinds),
    chooser,
    a === undefined || b === undefined
      ? empty("Did a change help?", "Choose A, from before it, and B, from after it. Then press Compare.")
      : live(signal, 60_000, load, (comparison) => sheetView(comparisonSheet(comparison))),
  ];
}
