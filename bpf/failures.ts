import { readFileSync } from "node:fs";
import { release } from "node:os";
import { hasErrno, reasonOf } from "./addon.ts";
import { KernelError } from "./types.ts";

/** The oldest kernel that has all that the programs use. docs/sampler.md says what that is. */
const OLDEST_KERNEL = { major: 5, minor: 13 };
const CAPABILITIES = { CAP_BPF: 39n, CAP_NET_ADMIN: 12n, CAP_PERFMON: 38n };
const CAP_SYS_ADMIN = 21n;
const PRIVILEGES_REMEDY = "Run it with sudo, or grant CAP_BPF, CAP_NET_ADMIN and CAP_PERFMON.";

/** Takes the text of /proc/self/status. CAP_SYS_ADMIN stands in for the two that were split from it. */
function missingCapabilities(status: string): string[] {
  const held = BigInt(`0x${/^CapEff:\s*(\w+)/m.exec(status)?.[1] ?? "0"}`);
  const holds = (bit: bigint): boolean => ((held >> bit) & 1n) === 1n;
  return Object.entries(CAPABILITIES)
    .filter(([name, bit]) => !holds(bit) && (name === "CAP_NET_ADMIN" || !holds(CAP_SYS_ADMIN)))
    .map(([name]) => name);
}

/** The verifier's last words: the line before its statistics. */
function verifierReason(error: unknown): string | undefined {
  const log = error instanceof Error && "log" in error ? String(error.log) : "";
  return /^(.+)\n(?:verification time.*\n|stack depth.*\n)*processed \d+ insns/m.exec(log)?.[1];
}

export function loadFailure(error: unknown): KernelError {
  const missing = missingCapabilities(readFileSync("/proc/self/status", "utf8"));
  if (missing.length > 0) {
    const message = `This process may not load BPF programs: it lacks ${missing.join(", ")}.`;
    return new KernelError("no-privileges", message, PRIVILEGES_REMEDY);
  }
  const [major = 0, minor = 0] = release().split(".", 2).map(Number);
  if (major < OLDEST_KERNEL.major || (major === OLDEST_KERNEL.major && minor < OLDEST_KERNEL.minor)) {
    return new KernelError(
      "kernel-too-old",
      `Linux ${release()} is too old for the sampler.`,
      `Use Linux ${OLDEST_KERNEL.major}.${OLDEST_KERNEL.minor} or later.`,
    );
  }
  if (hasErrno(error, "EPERM")) {
    return new KernelError(
      "no-privileges",
      "The kernel refuses BPF programs from this process, although it has the capabilities.",
      "Run it outside any user namespace, and allow the bpf system call in its seccomp or security profile.",
    );
  }
  return new KernelError(
    "load-failed",
    `Linux ${release()} did not load the kernel programs: ${verifierReason(error) ?? reasonOf(error)}.`,
    hasErrno(error, "ENOMEM", "EMFILE")
      ? "Raise this process's limits on memory and open files."
      : "Check that the kernel has CONFIG_BPF_SYSCALL, CONFIG_NET_CLS_BPF and CONFIG_CGROUP_BPF; if so, report this.",
  );
}

export function attachFailure(target: string, error: unknown, remedy: string): KernelError {
  if (error instanceof KernelError) return error;
  const message = `Cannot attach to ${target}: ${reasonOf(error)}.`;
  return new KernelError("attach-failed", message, remedy);
}
