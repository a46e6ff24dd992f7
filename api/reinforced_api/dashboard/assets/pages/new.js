import { ApiError, get, route, submitter } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { literals } from "../lib/fields.js";
import { shortPath } from "../lib/format.js";
import { action, card, heading } from "../lib/parts.js";
import { jobLink } from "../lib/work.js";
import { specForm } from "./spec-form.js";

export async function newJobPage({ params }) {
  const id = params.get("like");
  const spec = await specForm(id ? (await get(route("jobs", id))).spec : undefined);
  const origin = id && h("span", "Filled in from ", jobLink(id, id), ". Unchanged, it repeats that run.");
  return [heading("New job", origin), submissionForm("jobs", "Train", spec, spec.value)];
}

export async function newSweepPage() {
  const spec = await specForm(undefined, ["seed"]);
  const paths = spec.fields().flatMap(({ path }) => (path.startsWith("hyperparameters.") ? path : []));
  const axes = h("div.stack", axis(paths, "hyperparameters.learning_rate"));
  const more = action("Add a setting", () => axes.append(axis(paths)));
  const seeds = h("input", { id: "seeds", type: "number", min: 1, max: 10_000, value: 5, required: true });
  const seedsHelp = h("small", "How many runs of each setting, on seeds 1, 2, 3…");
  const seedsField = h("div.field", h("label", { for: "seeds" }, "seeds"), seeds, seedsHelp);
  const trials = card("What to try", h("div.stack", axes, h("div", more), h("div.fields", seedsField)));

  function request() {
    const grid = {};
    for (const row of axes.children) {
      const [path, values] = [row.firstChild.value, literals(row.lastChild.value)];
      if (values.length) grid[path] = [...(grid[path] ?? []), ...values];
    }
    return { base: spec.value(), grid, seeds: Array.from({ length: seeds.value }, (_, index) => index + 1) };
  }

  const about = "Each combination of the values is trained on each seed, then ranked.";
  return [heading("New sweep", about), submissionForm("sweeps", "Start the sweep", spec, request, trials)];
}

function axis(paths, chosen) {
  const options = paths.map((value) => h("option", { value, selected: value === chosen }, shortPath(value)));
  return h(
    "div.axis",
    h("select", { "aria-label": "Setting" }, options),
    h("input", { "aria-label": "Values", placeholder: "Values, such as 0.001, 0.003 or [32], [64, 64]" }),
  );
}

function submissionForm(kind, label, spec, request, extra) {
  const submit = submitter(route(kind));
  const summary = h("p.fault", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    try {
      location.hash = `#/${kind}/${(await submit(request())).id}`;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      render(summary, error.message);
      blame(spec.fields(), error.errors);
    }
  }

  const footer = h("div.submit", h("button.primary", label), summary);
  return h("form.stack", { onsubmit }, spec.basics, extra, spec.folds, footer);
}

/** Put each of the service's objections beside its field, and go to the first. */
function blame(fields, faults) {
  const about = ({ path }) =>
    faults.find(({ field }) => `${field.replace(/^base\./, "")}.`.startsWith(`${path}.`));
  fields.forEach((field) => field.blame(about(field)?.message));
  const guilty = fields.filter(about);
  guilty.forEach(({ input }) => input.closest("details")?.setAttribute("open", ""));
  guilty[0]?.input.focus();
}
