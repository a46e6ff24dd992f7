import { ApiError, get, ifDeleted, route } from "../lib/api.js";
import { chart, curve, PALETTE } from "../lib/chart.js";
import { h, render } from "../lib/dom.js";
import { count, duration, number, setting, shortPath, whole } from "../lib/format.js";
import { live } from "../lib/live.js";
import { card, empty, heading, swatch, table } from "../lib/parts.js";
import { flatten } from "../lib/spec.js";
import { badge, finished, history, jobLink, jobTitle, score } from "../lib/work.js";

export const MOST_COMPARED = PALETTE.length;

const RESULTS = [
  ["Status", badge],
  ["Score", (job) => h("strong", number(score(job)))],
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
  const [top, summary] = [h("div.stack"), h("div")];
  const load = (id) => Promise.all([get(route("jobs", id)), history(id, "updates")]).catch(ifDeleted);

  await live(signal, 1500, async () => {
    const loaded = await Promise.all(ids.map(load));
    const [found, deleted] = [loaded.filter(Boolean), ids.filter((_, index) => !loaded[index])];
    if (!found.length) throw new ApiError(404, "None of these jobs exists; they may have been deleted");
    const jobs = found.map(([job]) => job);
    const style = (index) => ({ label: label(jobs[index], jobs), colour: PALETTE[index] });
    curves.draw(found.map(([, rows], index) => curve(rows, "mean_return", style(index))));
    const note =
      deleted.length > 0 && h("p.notice", `Left out, because deleted or unknown: ${deleted.join(", ")}.`);
    render(top, heading(`Comparing ${count(jobs.length, "job")}`), note);
    render(summary, card("Results, and the settings that differ", differences(jobs)));
    return jobs.every(finished);
  });
  return [top, card("Training mean", curves.element), summary];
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
    .map((path) => [shortPath(path), (job) => setting(specs.get(job)[path])])
    .filter(([, show]) => new Set(jobs.map(show)).size > 1);
  const columns = jobs.map((job, index) => [
    [swatch(PALETTE[index]), jobLink(job.id, label(job, jobs))],
    ([, show]) => show(job),
  ]);
  return table([["", ([name]) => name, "muted"], ...columns], [...RESULTS, ...settings]);
}
