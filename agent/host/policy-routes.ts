// /proc shows neither policy rules, nor IPv4's other tables, nor a route's second path. iproute2 does.
import { execFileSync } from "node:child_process";
import { z } from "zod";
import { findProgram } from "../../base/package.ts";
import { hexOf, keyOf, type Network, type Route } from "./route.ts";

const TIMEOUT_MS = 1000;
const MAX_OUTPUT_BYTES = 16_000_000;
const USUAL_TABLES = ["local", "main", "default"];
const LEAVING_TYPES = ["unicast", "broadcast", "multicast"];
/** A rule with any other key picks packets by more than their destination. */
const PLAIN_KEYS = ["priority", "src", "dst", "dstlen", "table", "suppress_prefixlen", "protocol", "action"];

const TableRoute = z.object({
  type: z.string().default("unicast"),
  dst: z.string(),
  dev: z.string().optional(),
  nexthops: z.array(z.object({ dev: z.string().optional() })).optional(),
  table: z.string().default("main"),
  metric: z.number().default(0),
});
type TableRoute = z.infer<typeof TableRoute>;

const Rule = z.looseObject({
  src: z.string(),
  dst: z.string().optional(),
  dstlen: z.number().optional(),
  table: z.string().optional(),
  suppress_prefixlen: z.number().default(-1),
});
type Rule = z.infer<typeof Rule>;

interface Family {
  routes: TableRoute[];
  rules: Rule[];
}

/** Where the rules and tables together send each network. Null where /proc tells it all, or `ip` cannot tell. */
export function readPolicyRoutes(): Route[] | null {
  const program = findProgram("ip");
  if (!program) return null;
  try {
    const [ipv4, ipv6] = [readFamily(program, "-4"), readFamily(program, "-6")];
    return isPlain(ipv4) && isPlain(ipv6) ? null : [...flatten(ipv4, "0.0.0.0"), ...flatten(ipv6, "::")];
  } catch {
    return null;
  }
}

function readFamily(program: string, family: string): Family {
  const input = "route show table all\nrule show\n";
  const limits = { timeout: TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES };
  let output: string;
  try {
    output = execFileSync(program, [family, "-json", "-batch", "-"], { input, stdio: "pipe", ...limits }).toString();
  } catch (error) {
    // A kernel with IPv6 turned off has no rules for it.
    if (family === "-6" && /not supported/i.test(String(error))) return { routes: [], rules: [] };
    throw error;
  }
  const [routes = "", rules = ""] = output.split("\n");
  return { routes: z.array(TableRoute).parse(JSON.parse(routes)), rules: z.array(Rule).parse(JSON.parse(rules)) };
}

function isPlain({ routes, rules }: Family): boolean {
  const usual = ({ table }: { table?: string }): boolean => USUAL_TABLES.includes(table ?? "");
  return rules.every(usual) && routes.every((route) => usual(route) && !route.nexthops);
}

function flatten({ routes, rules }: Family, anyAddress: string): Route[] {
  const networks = new Map<string, Network>();
  function networkOf(text: string): Network {
    const [address = "", length] = (text === "default" ? `${anyAddress}/0` : text).split("/");
    const hex = hexOf(address);
    const network = { hex, length: length ? Number(length) : hex.length * 4 };
    networks.set(keyOf(hex, network.length), network);
    return network;
  }

  /** The routes with the lowest metric, by table and network. */
  const tables = new Map<string, TableRoute[]>();
  for (const route of routes) {
    const { hex, length } = networkOf(route.dst);
    const key = `${route.table} ${keyOf(hex, length)}`;
    const rivals = tables.get(key);
    if (!rivals?.[0] || route.metric < rivals[0].metric) tables.set(key, [route]);
    // IPv4 takes the first of equal routes. Each device has its own for multicast and link-local IPv6.
    else if (route.metric === rivals[0].metric && hex.length > 8) rivals.push(route);
  }
  const steps = rules.map((rule) => ({
    rule,
    to: networkOf(rule.dst ? `${rule.dst}/${rule.dstlen ?? ""}` : "default"),
    conditional: rule.src !== "all" || Object.keys(rule).some((key) => !PLAIN_KEYS.includes(key)),
  }));
  const lengths = [...new Set([...networks.values()].map(({ length }) => length))].sort((a, b) => b - a);

  function resolve(network: Network): Route[] {
    const covers = lengths.filter((at) => at <= network.length).map((at) => ({ at, key: keyOf(network.hex, at) }));
    const found: { at: number; route: Route }[] = [];
    for (const { rule, to, conditional } of steps) {
      if (to.length > network.length || keyOf(to.hex, to.length) !== keyOf(network.hex, to.length)) continue;
      const cover = covers.find(({ key }) => tables.has(`${rule.table} ${key}`));
      const best = tables.get(`${rule.table} ${cover?.key}`) ?? [];
      if (!cover || cover.at <= rule.suppress_prefixlen || best[0]?.type === "throw") continue;
      const at = Math.max(cover.at, to.length);
      for (const device of best.flatMap(devicesOf)) {
        found.push({ at, route: { ...network, device, metric: 0, conditional } });
      }
      // Another table's default route is not meant for the networks that this host reaches directly.
      if (!conditional) return found.flatMap((path) => (path.at >= at ? [path.route] : []));
    }
    return found.length > 0 ? found.map(({ route }) => route) : [{ ...network, device: null, metric: 0 }];
  }
  return [...networks.values()].flatMap(resolve);
}

function devicesOf({ type, dev, nexthops }: TableRoute): (string | null)[] {
  return LEAVING_TYPES.includes(type) ? (nexthops ?? [{ dev }]).map((hop) => hop.dev ?? null) : [null];
}
