import { expect, onTestFinished, test } from "vitest";
import { until } from "../testing/rack.fixture.ts";
import { openConnection } from "./connection.ts";
import { startLocalServer } from "./local-server.ts";

test("a server that hangs is down until it answers, though its connection stays open", async () => {
  const server = await startLocalServer({});
  onTestFinished(() => server.stop("SIGKILL"));
  const connection = await openConnection({ server: server.url }, "test");
  onTestFinished(connection.close);
  server.process.kill("SIGSTOP");
  await until(() => expect(connection.bus.isDown()).toBe(true));
  expect(connection.connected()).toBe(true);
  server.process.kill("SIGCONT");
  await until(() => expect(connection.bus.isDown()).toBe(false));
});
