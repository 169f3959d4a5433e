import { messageOf } from "../base/errors.ts";
import { openConnection, type ServerOptions } from "../transport/connection.ts";
import { readLastReports } from "../transport/report-feed.ts";
import { Board } from "./board.ts";

/** Each rack's advice, read once. */
export async function readBoard(
  options: ServerOptions & { maxAge?: number },
  onSkipped: (why: string) => void,
): Promise<Board> {
  const board = new Board(options.maxAge);
  const connection = await openConnection(options, "rackscope advice");
  try {
    await readLastReports(connection, (event) => {
      try {
        board.take(event);
      } catch (error) {
        onSkipped(`Skipped the last event on ${event.subject}: ${messageOf(error)}`);
      }
    });
  } finally {
    await connection.close();
  }
  return board;
}
