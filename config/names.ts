// The `names` section of rackscope.yaml, as people type it.
import { faultOf, MAX_NAME_RULES, MAX_RULE_LENGTH } from "../events/agent/name-rules.ts";
import { listOf, section, text } from "./fields.ts";

const template = text.refine(
  ({ length }) => length > 0 && length <= MAX_RULE_LENGTH,
  `Give 1 to ${MAX_RULE_LENGTH} characters.`,
);

const Rule = section({ cgroup: template, task: template, workload: template.optional() }).superRefine(
  (rule, context) => {
    const [key, message] = faultOf(rule) ?? [];
    if (key) context.addIssue({ code: "custom", path: [key], message });
  },
);

export const NameRules = listOf(Rule, MAX_NAME_RULES);
