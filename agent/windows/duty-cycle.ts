import type { Clock } from "../../base/clock.ts";

export const DEFAULT_DUTY_CYCLE = 0.5;

const HOUR_US = 3600 * 1_000_000;
const MINUTE_MS = 60_000;

/** The time spent sampling in the last hour, kept by the minute so that its size is fixed. */
export class DutyCycle {
  private readonly spentUs = new Map<number, number>();
  private readonly clock: Clock;
  private readonly budgetUs: number;

  constructor(clock: Clock, share: number) {
    this.clock = clock;
    this.budgetUs = share >= 1 ? Number.POSITIVE_INFINITY : share * HOUR_US;
  }

  allows(lengthUs: number, shareOfBudget: number = 1): boolean {
    let totalUs = lengthUs;
    for (const [minute, us] of this.spentUs) {
      if (minute < this.minute() - 60) this.spentUs.delete(minute);
      else totalUs += us;
    }
    return totalUs <= this.budgetUs * shareOfBudget;
  }

  spend(lengthUs: number): void {
    const minute = this.minute();
    this.spentUs.set(minute, (this.spentUs.get(minute) ?? 0) + lengthUs);
  }

  private minute(): number {
    return Math.floor(this.clock.monotonicMs() / MINUTE_MS);
  }
}
