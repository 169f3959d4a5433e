// One real browser for a file of tests. A test fails if its page throws, shows a dialog or loads from elsewhere.
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { launchChromium } from "../simulations/browser/chromium.ts";

/** Call it at the top of a test file. The result opens an address in a new tab; `prepare` gets the tab before that. */
export function useBrowser() {
  let launching;
  const trouble = [];
  // Not awaited, so that the file's rig starts meanwhile.
  beforeAll(() => {
    launching = launchChromium();
  });
  afterAll(async () => (await launching).close());
  afterEach(async () => {
    await Promise.all((await launching).contexts().map((context) => context.close()));
    expect(trouble.splice(0)).toEqual([]);
  });
  return async function open(address, { prepare = (_page) => {}, ...options } = {}) {
    const page = await (await launching).newPage({ viewport: { width: 1400, height: 900 }, ...options });
    page.on("pageerror", (error) => trouble.push(error.message));
    page.on("dialog", (dialog) => trouble.push(dialog.message()));
    page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && trouble.push(message.text()));
    page.on("request", (request) => request.url().startsWith(address.split("#")[0]) || trouble.push(request.url()));
    await prepare(page);
    await page.goto(address);
    return page;
  };
}

/** The text of each cell of the table with this caption. */
export const cellsOf = (page, name) =>
  page
    .getByRole("region", { name, exact: true })
    .locator("tbody tr")
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
