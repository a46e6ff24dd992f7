// What a sweep tries: values for some of the spec's fields, and a number of seeds.

import { h } from "../lib/dom.js";
import { field, fieldGrid } from "../lib/fields.js";
import { shortPath, whole } from "../lib/format.js";
import { action, card } from "../lib/parts.js";
import { choices, kind, read, readSeveral, Unreadable } from "../lib/values.js";

const MOST_SEEDS = 5000;
const SEEDS = { type: "integer", description: "How many runs of each setting, on seeds 1, 2, 3…" };
const SECTIONS = { Hyperparameters: "hyperparameters.", Arguments: "env_kwargs." };

export function gridForm(draft, spec) {
  const [axes, rows] = [[], h("div.stack")];
  const seeds = field("seeds", SEEDS, draft, { initial: 5, parse: readSeeds });

  function addAxis() {
    axes.push(axis(axes.length, spec, draft));
    rows.append(axes.at(-1).element);
  }
  while (axes.length < (draft.get("axes") ?? 1)) addAxis();
  const more = action("Add a setting", () => {
    addAxis();
    draft.set("axes", axes.length);
  });

  function value() {
    const grid = {};
    for (const { key, value } of axes.filter(({ value }) => value())) {
      grid[key] = [...(grid[key] ?? []), ...value()];
    }
    return { grid, seeds: Array.from({ length: seeds.value() ?? 0 }, (_, index) => index + 1) };
  }

  return {
    element: card("What to try", h("div.stack", rows, h("div", more), fieldGrid([seeds]))),
    fields: () => [...axes, seeds],
    value,
  };
}

/** A field of values, which are read as the setting chosen beside it reads its own. */
function axis(index, spec, draft) {
  const namesIn = (prefix) =>
    spec.fields().flatMap(({ path }) => (path.startsWith(prefix) ? shortPath(path) : []));
  const [first] = namesIn(SECTIONS.Hyperparameters);
  const options = { label: "Setting", initial: first, required: true };
  const id = `setting-${index}`;
  const setting = field(id, { enum: [first, draft.get(id) ?? first] }, draft, options);
  // An argument stays chosen when the environment changes to one without it, and the service then objects.
  const chosen = () =>
    spec.fields().find(({ path }) => shortPath(path) === setting.value()) ?? {
      path: setting.value(),
      schema: {},
    };
  const parse = (text) => readSeveral(text, chosen().schema);
  const values = field(`values-${index}`, {}, draft, { label: "Values", parse });
  const suggest = () => values.hint(`Such as ${example(chosen().schema)}`);
  setting.input.addEventListener("input", suggest);
  const offer = () => {
    setting.offer(Object.entries(SECTIONS).map(([label, prefix]) => [label, namesIn(prefix)]));
    suggest();
  };
  spec.watch(offer);
  offer();
  return {
    ...values,
    element: h("div.axis", setting.element, values.element),
    get key() {
      return chosen().path;
    },
    get path() {
      return `grid.${chosen().path}`;
    },
  };
}

const EXAMPLES = {
  array: "32, 64x64, [128, 64]",
  integer: "8, 16, 32",
  number: "0.001, 0.003, 0.01",
  string: "easy, hard",
  object: '{"size": 4}, {"size": 8}',
};

function example(schema) {
  if (kind(schema).items?.type === "string") return "[], [a], [a, b]";
  return choices(schema)?.join(", ") ?? EXAMPLES[kind(schema).type] ?? "1, 2, none";
}

function readSeeds(text) {
  const amount = read(text, SEEDS);
  if (Number.isInteger(amount) && amount >= 1 && amount <= MOST_SEEDS) return amount;
  throw new Unreadable(`Use a whole number from 1 to ${whole(MOST_SEEDS)}.`);
}
