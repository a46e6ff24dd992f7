// What pages need to know about jobs and sweeps alike.

import { get, post, remove, route } from "./api.js";
import { h } from "./dom.js";
import { action } from "./parts.js";

export const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];
export const finished = ({ status }) => status !== "queued" && status !== "running";

export const jobTitle = (job) => job.spec.name || job.spec.env;
export const jobLink = (id, ...text) => h("a", { href: `#/jobs/${id}` }, text);
export const waitingFor = (job) => job.waiting_for ?? "a free worker";
export const score = (job) => job.result?.evaluation[job.spec.evaluation.mode].mean;

/** A history averaged down by the service, so that its length costs the page nothing. */
export const history = async (id, name) => (await get(route("jobs", id, name), { points: 500 })).items;

/** Of the budget that will run out first. Reaching the target can end a job sooner. */
export function shareDone({ progress, spec: { stop } }) {
  const share = (unit) => progress[unit] / (stop[`max_${unit}`] ?? Infinity);
  return Math.min(Math.max(share("steps"), share("episodes"), share("seconds")), 1);
}

export function sweepShareDone({ counts }) {
  const total = Object.values(counts).reduce((sum, amount) => sum + amount, 0);
  return total ? 1 - ((counts.queued ?? 0) + (counts.running ?? 0)) / total : 1;
}

export const countsText = ({ counts }) =>
  STATUSES.filter((status) => counts[status])
    .map((status) => `${counts[status]} ${status}`)
    .join(", ");

/** Cancel while it runs, and delete once it has ended. `kind` is "jobs" or "sweeps". */
export function endAction(kind, work) {
  if (!finished(work))
    return action("Cancel", () => post(route(kind, work.id, "cancel")), { kind: "danger" });
  const erase = async () => {
    await remove(route(kind, work.id));
    location.hash = `#/${kind}`;
  };
  const what = kind === "jobs" ? "job, with its history and policy" : "sweep, with all its jobs and policies";
  return action("Delete", erase, { kind: "danger", question: `Delete this ${what}?` });
}

/** A spec as [dotted path, value] pairs. */
export const flatten = (spec, prefix = "") =>
  Object.entries(spec).flatMap(([name, value]) =>
    value?.constructor === Object ? flatten(value, `${prefix}${name}.`) : [[prefix + name, value]],
  );
