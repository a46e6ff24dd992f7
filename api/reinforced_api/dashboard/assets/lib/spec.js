// A spec by its dotted paths, and as people read it.

import { h } from "./dom.js";
import { count, duration, number, setting, shortPath } from "./format.js";
import { facts } from "./parts.js";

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
  const used = flatten(spec).filter(([path, value]) => value !== null && !hidden.includes(path));
  const entry = ([path, value]) => [shortPath(path), h(asked.has(path) ? "mark" : "span", setting(value))];
  return [
    facts(used.map(entry)),
    request && h("p.caption", "Marked values were asked for. The rest follow from them."),
  ];
}

export function stopText({ max_steps, max_episodes, max_seconds, target_return }) {
  const budgets = [
    max_steps && count(max_steps, "step"),
    max_episodes && count(max_episodes, "episode"),
    max_seconds && duration(max_seconds),
  ];
  const target =
    target_return == null ? "with no target" : `or at a training mean of ${number(target_return)}`;
  return `Stops after ${budgets.filter(Boolean).join(" or ")}, ${target}.`;
}
