// What pages need to know about jobs and sweeps alike.

import { get, post, remove, route } from "./api.js";
import { whyNotChange } from "./caller.js";
import { h } from "./dom.js";
import { whole } from "./format.js";
import { action, unavailable } from "./parts.js";

export const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];
export const finished = ({ status }) => status !== "queued" && status !== "running";

export const jobTitle = (job) => job.spec.name || job.spec.env;
export const jobLink = (id, ...text) => h("a", { href: `#/jobs/${id}` }, text);
export const waitingFor = (work) => work.waiting_for ?? "a free worker";
export const pinMark = ({ pinned }) =>
  pinned && h("span.pin", { title: "Nothing deletes it until it is unpinned" }, "pinned");
export const place = ({ queue_position }) => queue_position && `number ${whole(queue_position)} in the queue`;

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

export const countsText = ({ counts, deleted_jobs }) =>
  [...STATUSES.map((status) => [counts[status], status]), [deleted_jobs, "deleted"]]
    .filter(([amount]) => amount)
    .map((pair) => pair.join(" "))
    .join(", ");

/** A job's or a sweep's status. A success with warnings or with failed jobs is not green, and says why. */
export function badge({ status, result, progress, counts }) {
  const caveats = result?.warnings.map(({ code }) => code.replaceAll("_", " ")) ?? [];
  if (counts?.failed) caveats.push(`${counts.failed} failed`);
  if (status === "succeeded" && caveats.length) {
    return h("span.badge", { "data-status": "warned" }, `${status}, but ${caveats.join(", ")}`);
  }
  const evaluating = status === "running" && progress?.evaluating;
  return h("span.badge", { "data-status": status }, evaluating ? "evaluating" : status);
}

export const waitingNotice = (work) =>
  (work.status === "queued" || work.waiting_for) &&
  h(
    "p.notice",
    `Waiting for ${waitingFor(work)}. `,
    place(work) && `It is ${place(work)} for ${work.spec.device}. `,
    h("a", { href: "#/workers" }, "See the workers"),
  );

// A cancelled job can be trained on, but nothing brings back a sweep's queued jobs.
const QUESTIONS = {
  jobs: { erase: "Delete this job, with its history and policy?" },
  sweeps: {
    cancel: "Cancel every job of this sweep that has not ended? A sweep cannot be resumed.",
    erase: "Delete this sweep, with all its jobs and policies?",
  },
};

/** Cancel while it runs, and delete once it has ended. `kind` is "jobs" or "sweeps". */
export function endAction(kind, work) {
  if (whyNotChange(work)) return null;
  if (finished(work) && work.pinned) return unavailable("Delete", "It is pinned. Unpin it first.");
  const cancel = () => post(route(kind, work.id, "cancel"));
  const erase = async () => {
    await remove(route(kind, work.id));
    location.hash = `#/${kind}`;
  };
  return finished(work)
    ? action("Delete", erase, { kind: "danger", question: QUESTIONS[kind].erase })
    : action("Cancel", cancel, { kind: "danger", question: QUESTIONS[kind].cancel });
}
