import { faultOf, type NameRule, PART } from "../../events/agent/name-rules.ts";

export type RuleMatcher = (path: string) => { task: string; workload: string } | undefined;

/** The first rule that matches a cgroup, or one of its ancestors, names it. */
export function ruleMatcher(rules: NameRule[]): RuleMatcher {
  const compiled = rules
    .filter((rule) => !faultOf(rule))
    .map((rule) => ({ ...rule, folders: rule.cgroup.split("/").filter(Boolean).map(folderPattern) }));
  return (path) => {
    const names = path.split("/").filter(Boolean);
    for (const { folders, task, workload = task } of compiled) {
      const matches = folders.map((pattern, at) => pattern.exec(names[at] ?? "/"));
      if (matches.includes(null)) continue;
      const parts: Record<string, string> = Object.assign({}, ...matches.map((match) => match?.groups));
      const fill = (template: string): string => template.replace(PART, (_, name) => parts[`_${name}`] ?? "");
      return { task: fill(task), workload: fill(workload) };
    }
    return undefined;
  };
}

function folderPattern(folder: string): RegExp {
  const source = folder.replace(/\{(\w+)\}|[$()*+.?[\\\]^{|}]/g, (whole, name) => {
    if (name) return `(?<_${name}>[^/]+?)`;
    return whole === "*" ? "[^/]*?" : `\\${whole}`;
  });
  return new RegExp(`^(?!/)${source}$`);
}
