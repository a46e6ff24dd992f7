import { ApiError, get, ifDeleted, route } from "../lib/api.js";
import { chart, curve, metricCurve, PALETTE, scoreCurve } from "../lib/chart.js";
import { h, render } from "../lib/dom.js";
import { count, duration, number, shortPath, specValue, whole } from "../lib/format.js";
import { live } from "../lib/live.js";
import { card, empty, heading, picker, swatch, table } from "../lib/parts.js";
import { evaluated, heldOut, measure, metricNames, named, scoreCell } from "../lib/scores.js";
import { announce } from "../lib/shell.js";
import { flatten } from "../lib/spec.js";
import { badge, finished, history, jobLink, jobTitle } from "../lib/work.js";

export const MOST_COMPARED = PALETTE.length;
const METRIC = "metrics.";

const RESULTS = [
  ["Status", badge],
  ["Score", scoreCell],
  ["Steps", (job) => whole(job.progress.steps)],
  ["Steps to target", (job) => whole(job.result?.steps_to_target)],
  ["Training time", (job) => duration(job.progress.seconds)],
];

export async function comparePage({ params, signal }) {
  const ids = [...new Set(params.getAll("job"))].filter(Boolean);
  if (!ids.length || ids.length > MOST_COMPARED) {
    const help = h("p", `Tick up to ${MOST_COMPARED} jobs in the list, then choose Compare.`);
    return empty("Pick the jobs to compare", help, h("a.button", { href: "#/jobs" }, "All jobs"));
  }
  const curves = chart(signal, 380);
  const [top, toolbar, summary] = [h("div.stack"), h("div.toolbar"), h("div.stack")];
  let chosen = "mean_return";

  function pick(field) {
    chosen = field;
    refresh().catch((error) => announce(error.message));
  }

  async function refresh() {
    const field = chosen;
    const source = field.startsWith(METRIC) ? "episodes" : "updates";
    const load = (id) => Promise.all([get(route("jobs", id)), history(id, source)]).catch(ifDeleted);
    const loaded = await Promise.all(ids.map(load));
    if (field !== chosen) return false;
    const [found, deleted] = [loaded.filter(Boolean), ids.filter((_, index) => !loaded[index])];
    if (!found.length) throw new ApiError(404, "None of these jobs exists; they may have been deleted");
    const jobs = found.map(([job]) => job);
    const style = (index) => ({ label: label(jobs[index], jobs), colour: PALETTE[index] });
    curves.draw(found.map(([, rows], index) => curveOf(field, rows, style(index))));
    const note =
      deleted.length > 0 && h("p.notice", `Left out, because deleted or unknown: ${deleted.join(", ")}.`);
    render(top, heading(`Comparing ${count(jobs.length, "job")}`), note, unlikeScores(jobs));
    render(toolbar, picker("Curve", curveChoices(jobs), field, pick));
    render(summary, card("Results, and the settings that differ", differences(jobs)), metricsCard(jobs));
    return jobs.every(finished);
  }

  await live(signal, 1500, refresh);
  return [top, card("During training", toolbar, curves.element), summary];
}

function curveChoices(jobs) {
  const scored = jobs.filter(({ progress }) => progress.score != null);
  const measures = [...new Set(scored.map(({ spec }) => measure(spec.evaluation)))];
  const names = metricNames(jobs.map(({ progress }) => progress.metrics));
  return [
    ["mean_return", "Training mean of the return"],
    ...(scored.length ? [["score", `Score (${measures.join("; ")})`]] : []),
    ...names.map((name) => [METRIC + name, name]),
  ];
}

function curveOf(field, rows, style) {
  if (field.startsWith(METRIC))
    return metricCurve(rows, field.slice(METRIC.length), { ...style, width: 1.5 });
  return field === "score" ? scoreCurve(rows, style) : curve(rows, field, style);
}

function unlikeScores(jobs) {
  const differ = (describe) => new Set(jobs.map(({ spec }) => describe(spec))).size > 1;
  if (differ(({ evaluation }) => measure(evaluation))) {
    return h("p.notice.warning", "These jobs' scores measure different things.");
  }
  return differ(heldOut) && h("p.notice.warning", "These jobs are evaluated on different arguments.");
}

function metricsCard(jobs) {
  const metrics = (job) => evaluated(job)?.metrics;
  const mean = (name) => [name, (job) => number(named(metrics(job), name)?.mean)];
  const rows = metricNames(jobs.map(metrics), jobs[0].spec.evaluation.metric).map(mean);
  const returns = [h("em", "return"), (job) => number(evaluated(job)?.mean)];
  return rows.length > 0 && card("Evaluation means", byJob(jobs, [returns, ...rows], true));
}

function label(job, jobs) {
  const namesake = jobs.some((other) => other !== job && jobTitle(other) === jobTitle(job));
  return namesake ? `${jobTitle(job)} …${job.id.slice(-5)}` : jobTitle(job);
}

function differences(jobs) {
  const specs = new Map(jobs.map((job) => [job, Object.fromEntries(flatten(job.spec))]));
  const paths = new Set([...specs.values()].flatMap(Object.keys));
  const settings = [...paths]
    .filter((path) => path !== "name")
    .map((path) => [shortPath(path), (job) => specValue(path, specs.get(job)[path])])
    .filter(([, show]) => new Set(jobs.map(show)).size > 1);
  return byJob(jobs, [...RESULTS, ...settings]);
}

/** A column for each job. A row is [title, (job) => cell]. */
function byJob(jobs, rows, long) {
  const columns = jobs.map((job, index) => [
    [swatch(PALETTE[index]), jobLink(job.id, label(job, jobs))],
    ([, show]) => show(job),
  ]);
  return table([["", ([name]) => name, long ? "muted text" : "muted"], ...columns], rows, { long });
}
