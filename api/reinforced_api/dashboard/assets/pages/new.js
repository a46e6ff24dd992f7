import { get, route } from "../lib/api.js";
import { whyNotSubmit } from "../lib/caller.js";
import { h } from "../lib/dom.js";
import { openDraft } from "../lib/draft.js";
import { count } from "../lib/format.js";
import { empty, heading } from "../lib/parts.js";
import { measure } from "../lib/scores.js";
import { specFacts, stopText } from "../lib/spec.js";
import { jobLink, jobTitle } from "../lib/work.js";
import { gridForm } from "./grid-form.js";
import { specForm } from "./spec-form.js";
import { submissionForm } from "./submission.js";
import { settingsTable, variedPaths } from "./sweep-ranking.js";

const MOST_LISTED = 20;

const refusal = (title) => empty(title, h("p", whyNotSubmit()));

export async function newJobPage({ params }) {
  if (whyNotSubmit()) return refusal("New job");
  const draft = openDraft();
  const { initial, origin, title = "New job" } = await startingPoint(params);
  const spec = await specForm(draft, initial);
  const evaluateOnly = spec.fields().find(({ path }) => path === "evaluate_only");
  const describe = (resolved, request) => ({
    summary: stopText(resolved),
    details: specFacts(resolved, request),
    resolved,
  });
  const form = {
    kind: "jobs",
    label: () => (evaluateOnly.value() ? "Score" : "Train"),
    draft,
    spec,
    fields: spec.fields,
    request: spec.value,
    describe,
  };
  return [heading(title, origin), submissionForm(form, spec.basics, spec.folds)];
}

/** `?from=` trains on from a job, `?score=` scores its policy, and `?like=` asks again for what it asked for. */
async function startingPoint(params) {
  const id = params.get("from") ?? params.get("score") ?? params.get("like");
  if (!id) return {};
  const job = await get(route("jobs", id));
  const { request, spec } = job;
  const link = jobLink(id, jobTitle(job));
  if (params.has("from")) {
    return {
      initial: { env: spec.env, code: spec.code, from_job: id },
      origin: h(
        "span",
        "Trains on from the policy of ",
        link,
        ", here or on an environment with the same spaces.",
      ),
    };
  }
  if (params.has("score")) {
    return {
      title: "Score a policy",
      initial: { env: spec.env, code: spec.code, from_job: id, evaluate_only: true },
      origin: h("span", "Scores the policy of ", link, " as it is, in a job of its own."),
    };
  }
  if (!request) {
    return {
      initial: spec,
      origin: h("span", "Filled in with every value of ", link, ", which kept no request."),
    };
  }
  const seed = request.seed == null && ` It drew the seed ${spec.seed}.`;
  return {
    initial: { ...request, env: spec.env, code: spec.code },
    origin: h("span", "Filled in with what ", link, " asked for.", seed),
  };
}

export async function newSweepPage() {
  if (whyNotSubmit()) return refusal("New sweep");
  const draft = openDraft();
  const spec = await specForm(draft, undefined, ["seed"]);
  const grid = gridForm(draft, spec);
  const form = {
    kind: "sweeps",
    label: () => "Start the sweep",
    draft,
    spec,
    fields: () => [...grid.fields(), ...spec.fields()],
    request: () => ({ base: spec.value(), ...grid.value() }),
    describe: describeSweep,
  };
  const about = "Each combination of the values is trained on each seed, then ranked.";
  return [heading("New sweep", about), submissionForm(form, spec.basics, grid.element, spec.folds)];
}

function describeSweep({ jobs, groups, spec }, { base, seeds }) {
  const varied = variedPaths(groups);
  const unlisted = groups.length - MOST_LISTED;
  return {
    summary: `${count(jobs, "job")}: ${count(groups.length, "setting")} on ${count(seeds.length, "seed")}.`,
    details: [
      h("p", `Ranked by the mean ${measure(spec.evaluation)}.`),
      varied.length > 0 && settingsTable(groups.slice(0, MOST_LISTED)),
      unlisted > 0 && h("p.muted", `And ${count(unlisted, "more setting")}.`),
      specFacts(spec, base, ["seed", ...varied]),
    ],
    resolved: spec,
    varied,
  };
}
