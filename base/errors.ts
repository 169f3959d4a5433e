/** A failure that the user can act on. It is shown as its cause and its remedy, never with a stack trace. */
export class RackscopeError extends Error {
  override readonly name: string = "RackscopeError";
  /** Stable and kebab-case, for programs: `unknown-rack`, `no-server`. */
  readonly code: string;
  readonly remedy: string;

  constructor(code: string, message: string, remedy: string) {
    super(message);
    this.code = code;
    this.remedy = remedy;
  }
}

/** The request itself is wrong, whatever state the fleet is in. The command line exits 2. */
export class UsageError extends RackscopeError {
  override readonly name: string = "UsageError";

  constructor(message: string, remedy: string) {
    super("usage", message, remedy);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
