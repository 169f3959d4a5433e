import { expect, test } from "vitest";
import { IncidentsConfig } from "./incidents.ts";

test("a webhook is a web address, and a wrong one is not repeated in the error", () => {
  expect(IncidentsConfig.parse({ "close-after": "1 hour", Webhook: " HTTPS://Example.org " })).toEqual({
    closeAfter: 3600e6,
    webhook: "https://example.org/",
  });
  for (const webhook of ["example.org/secret", "file:///secret", "https://a b/secret", "http://[secret"]) {
    const [{ message }] = IncidentsConfig.safeParse({ webhook }).error.issues;
    expect(message).toMatch(/^This is not a web address\. Give one that starts with https/);
    expect(message).not.toContain("secret");
  }
  expect(IncidentsConfig.safeParse({ closeAfter: "2d" }).error.issues).toMatchObject([{ message: "Give 1s to 6h." }]);
});
