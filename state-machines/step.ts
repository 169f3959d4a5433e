// XState's `transition` and `initialTransition`, at less cost. Those make an actor for each call, only to
// have a scope for it. No machine here spawns, sends or waits, so one idle scope serves them all.
import {
  type AnyActorScope,
  type AnyStateMachine,
  createEmptyActor,
  type EventFromLogic,
  type InputFrom,
  type SnapshotFrom,
} from "xstate";

const self = createEmptyActor();
const nothing = (): void => {};
const IDLE: AnyActorScope = {
  self,
  system: self.system,
  id: "",
  sessionId: "",
  logger: nothing,
  defer: nothing,
  emit: nothing,
  stopChild: nothing,
  actionExecutor: nothing,
};

export function begin<Machine extends AnyStateMachine>(
  machine: Machine,
  input?: InputFrom<Machine>,
): SnapshotFrom<Machine> {
  return machine.getInitialSnapshot({ ...IDLE }, input) as SnapshotFrom<Machine>;
}

/** `actions` names what is left for the caller to carry out. */
export function step<Machine extends AnyStateMachine>(
  machine: Machine,
  before: SnapshotFrom<Machine>,
  event: EventFromLogic<Machine>,
): { after: SnapshotFrom<Machine>; actions: string[] } {
  const actions: string[] = [];
  const after = machine.transition(before, event, { ...IDLE, actionExecutor: ({ type }) => void actions.push(type) });
  return { after: after as SnapshotFrom<Machine>, actions };
}
