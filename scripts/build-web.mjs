// Bundles the page into dist/web/, from where formats/html.ts puts it inline.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const licence = readFileSync(new URL("../node_modules/uplot/LICENSE", import.meta.url), "utf8");

await build({
  absWorkingDir: fileURLToPath(new URL("..", import.meta.url)),
  entryPoints: ["web/main.ts", "web/page.css"],
  outdir: "dist/web",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  banner: { js: `/* This page includes uPlot.\n\n${licence.replaceAll("\r", "")}*/` },
  logLevel: "warning",
});
