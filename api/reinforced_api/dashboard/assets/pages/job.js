import { get, route } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { compact, count, duration, number, percent, setting, shortPath, whole } from "../lib/format.js";
import { live } from "../lib/live.js";
import { badge, card, facts, heading, meter, stats, tags, when } from "../lib/parts.js";
import { endAction, finished, flatten, jobTitle, shareDone, waitingFor } from "../lib/work.js";
import { jobCurves } from "./job-curves.js";
import { jobFiles } from "./job-files.js";

export async function jobPage({ id, signal }) {
  const [top, details] = [h("div.stack"), h("div.stack")];
  const [curves, files] = [jobCurves(signal), jobFiles(signal)];
  await live(signal, 700, async () => {
    const job = await get(route("jobs", id));
    render(top, title(job), figures(job), notice(job));
    render(details, specCard(job), runCard(job));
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
  return heading([jobTitle(job), badge(job.status)], subtitle, again, endAction("jobs", job));
}

function notice(job) {
  if (job.error) {
    const { code, message, traceback } = job.error;
    return h("div.notice.bad", h("p", h("strong", `${code}: `), message), traceback && h("pre", traceback));
  }
  if (job.status === "queued" || job.waiting_for) {
    const why = `Waiting for ${waitingFor(job)}. `;
    return h("p.notice", why, h("a", { href: "#/workers" }, "See the workers"));
  }
  if (job.status !== "running") return null;
  const share = shareDone(job);
  const left = share > 0 && `, at most ${duration((job.progress.seconds * (1 - share)) / share)} left`;
  return h("div.running", meter(share), h("span.muted", `${percent(share)} of its budget`, left));
}

function figures(job) {
  const { progress, result, spec } = job;
  const unscored = finished(job) ? "not evaluated" : "when training ends";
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

function specCard({ spec: { name, tags, ...spec } }) {
  const used = flatten(spec).filter(([, value]) => value !== null);
  return card("Resolved spec", facts(used.map(([path, value]) => [shortPath(path), setting(value)])));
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
