import { compareNames } from "../base/names.ts";
import type { Avoidance, Board } from "./board.ts";
import { roomWithout, type SlurmNode, slurmNamer } from "./slurm-nodes.ts";

export const DEFAULT_MAX_SHARE = 0.25;

/** Anything else would mean something to Slurm's hostlist parser, or to the shell that passes the list on. */
const NODE_NAME = /^\w[\w.-]*$/;

export interface Exclusion {
  nodes: string[];
  /** How many more the advice names, beyond the cap. */
  overCap: number;
  /** Names that Slurm does not know, or that a hostlist cannot hold. */
  unfit: string[];
}

/** Gives each workload's exclusion. With `slurmNodes`, it holds only their names, and the other hosts are `unfit`. */
export function slurmExcluder(
  board: Board,
  slurmNodes: SlurmNode[] | null,
  maxShare: number,
): (workload: string, nowUs: number) => Exclusion {
  const namesOf = slurmNodes ? slurmNamer(slurmNodes) : (host: string): string[] => [host];
  // 29% of 100 is 28.999… in floating point.
  const maxNodes = Math.floor(board.nodeCount * maxShare + 1e-9);
  return (workload, nowUs) => {
    const avoid = board.avoid(workload, nowUs);
    const found = exclusionOf(
      avoid.map((rack) => ({ ...rack, nodes: rack.nodes.flatMap(namesOf) })),
      maxNodes,
    );
    const unknown = avoid.flatMap(({ nodes }) => nodes.filter((host) => namesOf(host).length === 0));
    return { ...found, unfit: [...unknown, ...found.unfit] };
  };
}

/** What deploy/slurm/job_submit.lua reads: the time, and then the room, hostlist and name of each workload. */
export function hookFile(board: Board, slurmNodes: SlurmNode[], maxShare: number, nowUs: number): string {
  const exclude = slurmExcluder(board, slurmNodes, maxShare);
  const workloads = board.workloads(nowUs).filter((workload) => /^slurm:\P{Cc}+$/u.test(workload));
  const lines = workloads.flatMap((workload) => {
    const { nodes } = exclude(workload, nowUs);
    return nodes.length > 0 ? [`${roomWithout(slurmNodes, nodes)}\t${compressHostlist(nodes)}\t${workload}`] : [];
  });
  return `${[Math.floor(nowUs / 1e6), ...lines].join("\n")}\n`;
}

/** At most `maxNodes`, from the most harmed racks first. Part of a rack still limits how much of a job lands in it. */
export function exclusionOf(avoid: Avoidance[], maxNodes: number): Exclusion {
  const all = [...new Set(avoid.flatMap(({ nodes }) => nodes.toSorted(compareNames)))];
  const fit = all.filter((node) => NODE_NAME.test(node));
  return {
    nodes: fit.slice(0, maxNodes),
    overCap: Math.max(0, fit.length - maxNodes),
    unfit: all.filter((node) => !NODE_NAME.test(node)),
  };
}

/** `gpu[01-04,09],login1`. Only a name's last digits are folded, which every version of Slurm reads. */
export function compressHostlist(names: string[]): string {
  const numbersOf = new Map<string, string[]>();
  const plain: string[] = [];
  for (const name of new Set(names)) {
    const [, stem, digits] = /^(.*?)(\d{1,9})$/.exec(name) ?? [];
    if (!stem || !digits) plain.push(name);
    else if (numbersOf.has(stem)) numbersOf.get(stem)?.push(digits);
    else numbersOf.set(stem, [digits]);
  }
  const folded = [...numbersOf].map(
    ([stem, numbers]) => stem + (numbers.length > 1 ? `[${ranges(numbers)}]` : numbers),
  );
  return [...plain, ...folded].sort(compareNames).join(",");
}

function ranges(numbers: string[]): string {
  const runs: { first: string; last: string }[] = [];
  for (const number of numbers.toSorted((a, b) => a.length - b.length || Number(a) - Number(b))) {
    const run = runs.at(-1);
    // A range is padded to the width of its first number.
    if (run && number === String(Number(run.last) + 1).padStart(run.first.length, "0")) run.last = number;
    else runs.push({ first: number, last: number });
  }
  return runs.map(({ first, last }) => (first === last ? first : `${first}-${last}`)).join(",");
}
