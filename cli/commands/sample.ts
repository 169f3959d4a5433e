import type { Command } from "commander";
import { correctedNowUs } from "../../agent/deps.ts";
import { findPlace } from "../../agent/host/place.ts";
import { type HostOptions, samplerOptionsOf } from "../../agent/options.ts";
import { soon } from "../../agent/windows/soon.ts";
import { sleep, systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { newId } from "../../base/names.ts";
import { formatDuration, formatTime } from "../../base/units.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { checkStart, lengthUs, onGrid } from "../../events/samples/window.ts";
import { addHostOptions, addPlaceOptions } from "../host-options.ts";
import { addWindowOptions, gridOf, optionsOf, type WindowOptions } from "../options.ts";
import { progress } from "../output.ts";

type SampleOptions = HostOptions & WindowOptions & { out?: string };

const OPEN_AHEAD_MS = 1000;

export function register(program: Command): void {
  const command = program.command("sample").description("sample one window on this host alone, with no NATS");
  addWindowOptions(addHostOptions(addPlaceOptions(command, "the rack to file the sample under (default: local)")))
    .option("--out <file>", "also save the sample set, for rackscope analyze")
    .action(async () => {
      const options = optionsOf<SampleOptions>(command);
      const { checkWritable, showSampleSet } = await import("../sample-output.ts");
      if (options.out !== undefined) checkWritable(options.out);
      showSampleSet(await sample(options), options);
    });
}

async function sample(options: SampleOptions): Promise<SampleSet> {
  const grid = gridOf(options);
  const settings = samplerOptionsOf(findPlace(options));
  const clock = { ...systemClock, nowUs: () => systemClock.nowUs() + settings.clockShiftUs };
  if (options.at !== undefined) checkStart(options.at, clock.nowUs());
  const { openHostSampler } = await import("../../agent/host-sampler.ts");
  const sampler = await openHostSampler(settings, silentLogger);
  const nowUs = (): number => correctedNowUs({ clock, sampler });
  // Ctrl-C must detach, or a kernel without TCX would keep the filters.
  const interrupt = (signal: NodeJS.Signals): void => {
    sampler.close();
    process.kill(process.pid, signal);
  };
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  async function sampleFrom(earliestUs: number): Promise<SampleSet> {
    const startUs = onGrid(earliestUs, grid.intervalUs);
    const ports = sampler.ports().map((port) => port.interface);
    progress(`Sampling ${ports.join(", ")} for ${formatDuration(lengthUs(grid))} from ${formatTime(startUs)}`);
    while (options.at !== undefined && (startUs - nowUs()) / 1000 > OPEN_AHEAD_MS)
      await sleep(clock, OPEN_AHEAD_MS / 4);
    return sampler.sample(newId(startUs, Math.random), { ...grid, startUs }, new AbortController().signal);
  }
  try {
    return await (options.at === undefined
      ? soon((leadMs) => sampleFrom(nowUs() + leadMs * 1000))
      : sampleFrom(options.at));
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    progress("");
    sampler.close();
  }
}
