// A spec by its dotted paths, and as people read it.

import { h } from "./dom.js";
import { count, duration, number, shortPath, specValue } from "./format.js";
import { facts } from "./parts.js";
import { measure } from "./scores.js";

// What a job that only scores a policy inherits, but has no use for.
const OF_TRAINING =
  /^(stop\.|keep$|evaluation\.every_steps$|hyperparameters\.(?!max_episode_steps|action_mask|ignored_observations))/;

/** A spec as [dotted path, value] pairs. Paths are two deep at most, so an argument that is an object stays whole. */
export const flatten = (spec) =>
  Object.entries(spec).flatMap(([name, value]) =>
    value?.constructor === Object
      ? Object.entries(value).map(([key, inner]) => [`${name}.${key}`, inner])
      : [[name, value]],
  );

export function nest(pairs) {
  const spec = {};
  for (const [path, value] of pairs) {
    const [name, key] = path.split(/\.(.*)/);
    spec[name] = key ? { ...spec[name], [key]: value } : value;
  }
  return spec;
}

/** The values in use, less the paths in `without`. Those that the request named stand out. */
export function specFacts(spec, request, without = []) {
  const asked = new Map(flatten(request ?? {}));
  const hidden = ["name", "tags", ...without];
  const matters = (path) => !hidden.includes(path) && !(spec.evaluate_only && OF_TRAINING.test(path));
  const used = flatten(spec).filter(([path, value]) => value !== null && matters(path));
  const entry = ([path, value]) => [
    shortPath(path),
    h(asked.has(path) ? "mark" : "span", specValue(path, value)),
  ];
  return [
    facts(used.map(entry)),
    request && h("p.caption", "Marked values were asked for. The rest follow from them."),
  ];
}

export function stopText({ stop, evaluation, evaluate_only }) {
  if (evaluate_only) {
    return `Scores the policy on ${count(evaluation.episodes, "episode")} in each mode, without training.`;
  }
  const { max_steps, max_episodes, max_seconds, target_return, target_score } = stop;
  const budgets = [
    max_steps && count(max_steps, "step"),
    max_episodes && count(max_episodes, "episode"),
    max_seconds && duration(max_seconds),
  ];
  const targets = [
    target_return != null && `or at a training mean of ${number(target_return)}`,
    target_score != null && `or at a score of ${number(target_score)} (${measure(evaluation)})`,
  ];
  const target = targets.filter(Boolean).join(", ") || "with no target";
  return `Stops after ${budgets.filter(Boolean).join(" or ")}, ${target}.`;
}
