import { type Browser, chromium } from "playwright-core";
import { RackscopeError } from "../../base/errors.ts";
import { findProgram } from "../../base/package.ts";

/** The machine's own Chromium, for the page's tests and its benchmark. */
export function launchChromium(): Promise<Browser> {
  const executablePath = ["chromium", "chromium-browser", "google-chrome"].map(findProgram).find(Boolean);
  if (!executablePath)
    throw new RackscopeError("no-browser", "Chromium is not installed.", "Run `sh scripts/setup.sh test`.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
