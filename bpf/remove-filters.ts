// The program that janitor.ts runs.
import { removeStaleFilters } from "./clsact.ts";
import { findLink, listTaps } from "./links.ts";

const name = process.argv[2];
for (const link of name ? [findLink(name)] : listTaps()) if (link) removeStaleFilters(link);
