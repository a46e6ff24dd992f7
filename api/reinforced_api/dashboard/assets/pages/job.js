import { get, query, route } from "../lib/api.js";
import { h, prose, render } from "../lib/dom.js";
import { compact, count, duration, number, percent, whole } from "../lib/format.js";
import { live } from "../lib/live.js";
import { card, facts, heading, meter, stats, tags, when } from "../lib/parts.js";
import { specFacts } from "../lib/spec.js";
import { badge, endAction, finished, jobLink, jobTitle, shareDone, waitingNotice } from "../lib/work.js";
import { jobCurves } from "./job-curves.js";
import { jobFiles } from "./job-files.js";

const MOST_CHILDREN = 5;

export async function jobPage({ id, signal }) {
  const [top, details] = [h("div.stack"), h("div.stack")];
  const [curves, files] = [jobCurves(signal), jobFiles(signal)];
  const { items: children } = await get(route("jobs"), { from_job: id, limit: MOST_CHILDREN + 1 });
  await live(signal, 700, async () => {
    const job = await get(route("jobs", id));
    render(top, title(job), lineage(job, children), figures(job), state(job), warnings(job));
    render(details, card("Resolved spec", specFacts(job.spec, job.request)), runCard(job));
    const [, settled] = await Promise.all([curves.update(job), files.update(job)]);
    return finished(job) && settled;
  });
  return [top, h("div.columns", curves.returns, files.element), curves.diagnostics, details];
}

function title(job) {
  const subtitle = [
    h("span.mono", job.id),
    job.spec.name && h("span", job.spec.env),
    h("span", `seed ${job.spec.seed}`),
    when(job.created_at),
    job.sweep_id && h("a", { href: `#/sweeps/${job.sweep_id}` }, "Part of a sweep"),
    tags(job.spec.tags),
  ];
  const again = h("a.button", { href: `#/jobs/new?like=${job.id}` }, "Run again");
  const trainOn =
    finished(job) &&
    job.progress.updates > 0 &&
    h("a.button", { href: `#/jobs/new?from=${job.id}` }, "Train on");
  return heading([jobTitle(job), badge(job)], subtitle, trainOn, again, endAction("jobs", job));
}

function lineage({ id, spec: { from_job: parent } }, children) {
  const links = children
    .slice(0, MOST_CHILDREN)
    .map((child) => jobLink(child.id, child.spec.name || child.id));
  if (children.length > MOST_CHILDREN)
    links.push(h("a", { href: `#/jobs${query({ from_job: id })}` }, "and more"));
  return [
    parent && h("p.row.muted", "Trained on from", jobLink(parent, parent)),
    links.length > 0 && h("p.row.muted", "Continued by", links),
  ];
}

function state(job) {
  if (job.error) {
    const { code, message, traceback } = job.error;
    return h("div.notice.bad", h("p", h("strong", `${code}: `), message), traceback && h("pre", traceback));
  }
  if (job.status !== "running" || job.waiting_for) return waitingNotice(job);
  if (job.progress.evaluating) {
    const episodes = count(job.spec.evaluation.episodes, "episode");
    return h("p.notice", `Training is over. The policy is being scored on ${episodes} in each mode.`);
  }
  const share = shareDone(job);
  const seconds = (job.progress.seconds * (1 - share)) / share;
  const left = share > 0 && seconds >= 1 && `, at most ${duration(seconds)} left`;
  return h("div.running", meter(share), h("span.muted", `${percent(share)} of its budget`, left));
}

const warnings = ({ result }) => result?.warnings.map(({ message }) => h("p.notice.warning", prose(message)));

function figures(job) {
  const { progress, result, spec } = job;
  const unscored = finished(job) ? "not evaluated" : "not scored yet";
  const evaluated = (label, score) => [
    label,
    number(score?.mean),
    score ? `std ${number(score.std)}, ${count(score.episodes, "episode")}` : unscored,
  ];
  const target = spec.stop.target_return;
  return stats(
    evaluated("Greedy score", result?.evaluation.greedy),
    evaluated("Sampled score", result?.evaluation.sampled),
    [
      "Training mean",
      number(progress.mean_return),
      target == null ? "no target" : `target ${number(target)}`,
    ],
    ["Steps", whole(progress.steps), count(progress.episodes, "episode")],
    ["Training time", duration(progress.seconds), `${compact(progress.steps_per_second)} steps/s`],
  );
}

function runCard({ result, attempts, progress }) {
  if (!result) return null;
  const entries = {
    "stopped by": result.stop_reason,
    "policy kept": result.kept,
    "steps to target": whole(result.steps_to_target),
    updates: whole(progress.updates),
    engine: result.engine,
    attempts,
    "restarted episodes": result.restarted_episodes,
    ...result.versions,
  };
  return card("Run", facts(Object.entries(entries)));
}
