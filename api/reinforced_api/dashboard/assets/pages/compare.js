import { get, route } from "../lib/api.js";
import { chart, curve, PALETTE } from "../lib/chart.js";
import { h, render } from "../lib/dom.js";
import { count, duration, number, setting, shortPath, whole } from "../lib/format.js";
import { live } from "../lib/live.js";
import { badge, card, empty, heading, swatch, table } from "../lib/parts.js";
import { finished, flatten, history, jobLink, jobTitle, score } from "../lib/work.js";

export const MOST_COMPARED = PALETTE.length;

const RESULTS = [
  ["Status", (job) => badge(job.status)],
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
  const summary = h("div");

  await live(signal, 1500, async () => {
    const jobs = await Promise.all(ids.map((id) => get(route("jobs", id))));
    const histories = await Promise.all(ids.map((id) => history(id, "updates")));
    const style = (index) => ({ label: label(jobs[index], jobs), colour: PALETTE[index] });
    curves.draw(histories.map((rows, index) => curve(rows, "mean_return", style(index))));
    render(summary, card("Results, and the settings that differ", differences(jobs)));
    return jobs.every(finished);
  });
  return [heading(`Comparing ${count(ids.length, "job")}`), card("Training mean", curves.element), summary];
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
