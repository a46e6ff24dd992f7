// A job's figures: its scores, how far it has trained, and each metric's evaluation.

import { h } from "../lib/dom.js";
import { compact, count, duration, number, whole } from "../lib/format.js";
import { card, stats, table } from "../lib/parts.js";
import { cutText, evaluated, heldOut, measure, metricNames, named, statistic } from "../lib/scores.js";
import { finished } from "../lib/work.js";

const POLICIES = { greedy: "Greedy", sampled: "Sampled", random: "Random" };

export function figures(job) {
  const scores = job.result ? Object.keys(POLICIES).map((mode) => finalScore(job, mode)) : [earlyScore(job)];
  return h("div", stats(...scores, ...(job.spec.evaluate_only ? [] : training(job))), aboutScores(job));
}

function finalScore(job, mode) {
  const [scored, found] = [evaluated(job, mode), statistic(job, mode)];
  const lack = scored ? "no episode had a value" : "the environment failed under random actions";
  const note = found ? `std ${number(found.std)}, ${count(found.episodes, "episode")}` : lack;
  const cut = cutText(scored);
  return [`${POLICIES[mode]} score`, number(found?.mean), [note, cut && h("div", cut)]];
}

function earlyScore(job) {
  const { score } = job.progress;
  if (score != null) return ["Latest score", number(score), "during training"];
  return ["Score", number(null), finished(job) ? "not evaluated" : "not scored yet"];
}

function training({ progress, spec }) {
  const target = spec.stop.target_return;
  const note = target == null ? "of the return" : `target return ${number(target)}`;
  return [
    ["Training mean", number(progress.mean_return), note],
    ["Steps", whole(progress.steps), count(progress.episodes, "episode")],
    ["Training time", duration(progress.seconds), `${compact(progress.steps_per_second)} steps/s`],
  ];
}

function aboutScores({ spec }) {
  const target = spec.evaluate_only ? null : spec.stop.target_score;
  const other = heldOut(spec);
  return h(
    "p.caption.measure",
    [
      "A score is the mean ",
      h("strong", measure(spec.evaluation)),
      `. The ${spec.evaluation.mode} one ranks`,
    ],
    target == null ? "." : `, and its target is ${number(target)}.`,
    other && [" Evaluation is on other arguments: ", h("code", other), "."],
  );
}

export function evaluationCard(job) {
  const modes = Object.keys(POLICIES).filter((mode) => evaluated(job, mode));
  const sets = modes.map((mode) => evaluated(job, mode).metrics);
  const names = metricNames(sets, job.spec.evaluation.metric);
  if (!names.length) return null;
  const rows = [
    { title: h("em", "return"), pick: (scored) => scored },
    ...names.map((name) => ({ title: name, pick: ({ metrics }) => named(metrics, name) })),
  ];
  const columns = modes.map((mode) => {
    const scored = evaluated(job, mode);
    return [POLICIES[mode], ({ pick }) => spread(pick(scored), scored.episodes), "number"];
  });
  const means = table([["Mean ± std", ({ title }) => title, "text"], ...columns], rows, { long: true });
  return card("Evaluation", means);
}

function spread(found, episodes) {
  if (!found) return number(null);
  const some = found.episodes < episodes && h("small", `in ${count(found.episodes, "episode")}`);
  return [number(found.mean), h("span.muted.wide", ` ± ${number(found.std)}`), some];
}
