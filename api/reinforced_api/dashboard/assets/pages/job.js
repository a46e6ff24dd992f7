import { get, patch, query, route } from "../lib/api.js";
import { formLink, ownerLink, whyNotChange } from "../lib/caller.js";
import { h, prose, render } from "../lib/dom.js";
import { count, duration, percent, whole } from "../lib/format.js";
import { live } from "../lib/live.js";
import { action, card, facts, failure, heading, meter, tags, when } from "../lib/parts.js";
import { specFacts } from "../lib/spec.js";
import {
  badge,
  endAction,
  finished,
  jobLink,
  jobTitle,
  pinMark,
  shareDone,
  waitingNotice,
} from "../lib/work.js";
import { codeCard } from "./job-code.js";
import { jobCurves } from "./job-curves.js";
import { jobFiles, jobWithFiles } from "./job-files.js";
import { labelsForm } from "./job-labels.js";
import { jobLog } from "./job-log.js";
import { evaluationCard, figures } from "./job-scores.js";

const MOST_CHILDREN = 5;

export async function jobPage({ id, signal }) {
  const [top, evaluation, details] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const [curves, files, log] = [jobCurves(signal), jobFiles(signal), jobLog()];
  const { items: children } = await get(route("jobs"), { from_job: id, limit: MOST_CHILDREN + 1 });
  const [head, editor] = [h("div.stack"), h("div")];
  let job, artifacts, trains;

  function showHead() {
    const pin = action(job.pinned ? "Unpin" : "Pin", () => change({ pinned: !job.pinned }));
    const limit = whyNotChange(job);
    render(head, title(job, artifacts, !limit && [action("Edit", edit), pin]), limit && h("p.muted", limit));
  }

  async function change(changes) {
    job = await patch(route("jobs", id), changes);
    if (!signal.aborted) document.title = `${jobTitle(job)} · reinforced`;
    showHead();
    // Pin and Unpin are two buttons, so the one with the focus has gone.
    if ("pinned" in changes) head.querySelector("[name=Pin], [name=Unpin]").focus();
  }

  function edit() {
    const close = () => {
      editor.replaceChildren();
      head.querySelector("[name=Edit]").focus();
    };
    editor.replaceChildren(labelsForm(job.spec, change, close));
    editor.querySelector("input").focus();
  }

  await live(signal, 700, async () => {
    [job, artifacts] = await jobWithFiles(id);
    trains = !job.spec.evaluate_only;
    showHead();
    render(top, lineage(job, children), figures(job), state(job), warnings(job));
    render(evaluation, evaluationCard(job));
    render(details, card("Resolved spec", specFacts(job.spec, job.request)), runCard(job));
    const updates = [files.update(job, artifacts), trains && curves.update(job), log.update(job)];
    const [settled] = await Promise.all(updates);
    return finished(job) && settled;
  });
  const first = [head, editor, top];
  const last = [job.spec.code && codeCard(job.spec), details];
  if (!trains)
    return [first, h("div.columns", h("div.stack", evaluation, log.element), files.element), last];
  const foremost = h("div.columns", curves.returns, files.element);
  return [first, foremost, curves.measures, evaluation, log.element, curves.diagnostics, last];
}

function title(job, artifacts, edits) {
  const subtitle = [
    h("span.mono", job.id),
    job.spec.name && h("span", job.spec.env),
    h("span", `seed ${job.spec.seed}`),
    when(job.created_at),
    ownerLink("jobs", job),
    pinMark(job),
    job.sweep_id && h("a", { href: `#/sweeps/${job.sweep_id}` }, "Part of a sweep"),
    tags(job.spec.tags),
  ];
  const form = (name, text) => formLink(text, `#/jobs/new?${name}=${job.id}`, { code: job.spec.code });
  const hasPolicy = finished(job) && artifacts.length > 0;
  const reuse = hasPolicy && [form("score", "Score policy"), form("from", "Train on")];
  const actions = [reuse, form("like", "Run again"), edits, endAction("jobs", job)];
  return heading([jobTitle(job), badge(job)], subtitle, actions);
}

function lineage({ id, spec: { from_job: parent, evaluate_only } }, children) {
  const listed = children.slice(0, MOST_CHILDREN);
  const group = ({ spec }) => (spec.evaluate_only ? "Scored by" : "Continued by");
  const link = (child) => jobLink(child.id, child.spec.name || child.id);
  const origin = evaluate_only ? "Scores, without training, the policy of" : "Trained on from";
  return [
    parent && h("p.row.muted", origin, jobLink(parent, parent)),
    [...Map.groupBy(listed, group)].map(([how, jobs]) => h("p.row.muted", how, jobs.map(link))),
    children.length > MOST_CHILDREN &&
      h("p", h("a", { href: `#/jobs${query({ from_job: id })}` }, "All the jobs that start from this one")),
  ];
}

function state(job) {
  if (job.error) {
    const { code, message, traceback } = job.error;
    return h("div.notice.bad", failure({ message: [h("strong", `${code}: `), message], traceback }));
  }
  if (job.status !== "running" || job.waiting_for) return waitingNotice(job);
  if (job.progress.evaluating || job.spec.evaluate_only) {
    const episodes = count(job.spec.evaluation.episodes, "episode");
    const over = !job.spec.evaluate_only && "Training is over. ";
    return h("p.notice", over, `The policy is being scored on ${episodes} in each mode.`);
  }
  const share = shareDone(job);
  const seconds = (job.progress.seconds * (1 - share)) / share;
  const left = share > 0 && seconds >= 1 && `, at most ${duration(seconds)} left`;
  return h("div.running", meter(share), h("span.muted", `${percent(share)} of its budget`, left));
}

const warnings = ({ result }) => result?.warnings.map(({ message }) => h("p.notice.warning", prose(message)));

function runCard({ result, attempts, progress, spec }) {
  if (!result) return null;
  const training = {
    "stopped by": result.stop_reason,
    "policy kept": result.kept,
    "steps to target": whole(result.steps_to_target),
    updates: whole(progress.updates),
  };
  const entries = {
    ...(spec.evaluate_only ? { training: "none" } : training),
    engine: result.engine,
    attempts,
    "restarted episodes": result.restarted_episodes,
    ...result.versions,
  };
  return card("Run", facts(Object.entries(entries)));
}
