import { getAdjacencyMap } from "xstate/graph";

/**
 * Walks every state that the events can reach, and gives each step as `from --event--> to`, with the transitions that
 * the machine declares and the walk never took.
 */
export function walk(machine, input, events) {
  const steps = new Set();
  const taken = new Set();
  for (const { state, transitions } of Object.values(getAdjacencyMap(machine, { input, events, limit: 50_000 }))) {
    for (const { event, state: next } of Object.values(transitions)) {
      if (state.status === "done" || !state.can(event)) continue;
      steps.add(`${state.value} --${event.type}--> ${next.value}`);
      taken.add(`${state.value} ${event.type}`);
    }
  }
  const declared = Object.values(machine.states).flatMap((node) => node.ownEvents.map((type) => `${node.key} ${type}`));
  return { steps: [...steps].sort(), untaken: declared.filter((transition) => !taken.has(transition)) };
}
