// What a score measures, and what must be said beside it.

import { h } from "./dom.js";
import { count, number, setting, whole } from "./format.js";

/** A metric's name is a user's, and may be one that every object inherits, such as `constructor`. */
export const named = (metrics, name) => (metrics && Object.hasOwn(metrics, name) ? metrics[name] : undefined);

/** The names in some sets of metrics, with the one that ranks first. */
export function metricNames(sets, ranking) {
  const names = [...new Set(sets.flatMap((metrics) => Object.keys(metrics ?? {})))];
  return names.sort(
    (a, b) => (b === ranking) - (a === ranking) || a.localeCompare(b, "en", { numeric: true }),
  );
}

/** Of a spec's `evaluation`, or of a sweep. */
export const measure = ({ metric, direction }) =>
  metric ? `${metric}, ${direction === "minimize" ? "lower" : "higher"} is better` : "return";

/** One policy's evaluation, in the mode that ranks unless another is named. */
export const evaluated = ({ result, spec }, mode = spec.evaluation.mode) => result?.evaluation[mode];

/** The figures of the job's metric, or else of the return. A metric may have none. */
export function statistic(job, mode) {
  const { metric } = job.spec.evaluation;
  return metric ? named(evaluated(job, mode)?.metrics, metric) : evaluated(job, mode);
}

export const score = (job, mode) => statistic(job, mode)?.mean;

export const cutText = (scored) =>
  scored?.cut > 0 && `${whole(scored.cut)} of ${count(scored.episodes, "episode")} cut`;

/** The arguments that only evaluation has, or "". */
export const heldOut = ({ evaluation }) =>
  Object.entries(evaluation.env_kwargs)
    .map(([name, value]) => `${name}=${setting(value)}`)
    .join(", ");

/** A job's score for a table, where its neighbours may measure something else. */
export function scoreCell(job) {
  if (!job.result) return h("strong", number(null));
  const [random, cut, other] = [score(job, "random"), cutText(evaluated(job)), heldOut(job.spec)];
  return h(
    "div.score",
    h("strong", number(score(job))),
    h("small", measure(job.spec.evaluation)),
    random != null && h("small", `random ${number(random)}`),
    other && h("small", { title: other }, "on other arguments"),
    cut && h("small", cut),
  );
}
