// The program that janitor.ts runs.
import { removeStaleFilters } from "./clsact.ts";
import { findLink } from "./links.ts";

const link = findLink(process.argv[2] ?? "");
if (link) removeStaleFilters(link);
