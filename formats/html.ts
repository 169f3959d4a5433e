import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../base/package.ts";
import type { Report } from "../events/reports/report.ts";

/**
 * The page as one file, whose policy lets it load nothing else. With a report, which should have its series, it shows
 * that alone; without, it is the coordinator's page.
 */
export function renderPage(report?: Report): string {
  const [script, style] = [asset("main.js"), asset("page.css")];
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "img-src data:",
    "base-uri 'none'",
    ...(report ? [] : ["connect-src 'self'"]),
  ];
  // With no `<` in it, no name can end the element.
  const data = report && JSON.stringify(report).replaceAll("<", "\\u003c");
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<title>rackscope</title>
<link rel="icon" href="data:,">
<style>${style}</style>
</head>
<body>
<noscript>This page draws with JavaScript. <code>rackscope show</code> prints a report in a terminal.</noscript>
${data ? `<script id="report" type="application/json">${data}</script>` : ""}
<script type="module">${script}</script>
</body>
</html>
`;
}

function asset(name: string): string {
  return readFileSync(join(PACKAGE_ROOT, "dist/web", name), "utf8");
}

function hashOf(text: string): string {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}
