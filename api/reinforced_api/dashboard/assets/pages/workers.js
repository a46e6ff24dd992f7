import { get, route } from "../lib/api.js";
import { ownerLink } from "../lib/caller.js";
import { h, prose, render } from "../lib/dom.js";
import { count, duration, whole } from "../lib/format.js";
import { live } from "../lib/live.js";
import { card, empty, heading, stats, table, when } from "../lib/parts.js";
import { jobLink, jobTitle, waitingFor } from "../lib/work.js";

const WORKERS = [
  ["Worker", ({ id }) => h("span.mono", id), "text"],
  ["Job", ({ job_id }) => (job_id ? jobLink(job_id, h("span.mono", job_id)) : h("span.muted", "idle"))],
  ["Devices", ({ devices }) => devices.join(", ")],
  ["Cores", ({ cores }) => cores, "number wide"],
  ["Environments", ({ envs }) => h("span", { title: envs.join(", ") }, envs.length), "number wide"],
  ["Started", (worker) => when(worker.started_at), "number wide muted"],
  ["Last seen", (worker) => when(worker.last_seen_at), "number wide muted"],
];

const title = (job) => h("div.row", jobLink(job.id, jobTitle(job)), ownerLink("jobs", job));

const QUEUE = [
  ["Job", (job) => [title(job), h("small.mono", job.id)], "text"],
  ["Place", (job) => whole(job.queue_position), "number"],
  ["Device", (job) => job.spec.device, "wide"],
  ["Waiting for", waitingFor, "text"],
  ["Created", (job) => when(job.created_at), "number muted"],
];

export async function workersPage({ signal }) {
  const body = h("div.stack");
  await live(signal, 2000, async () => {
    const [fleet, queue] = await Promise.all([
      get(route("workers")),
      get(route("jobs"), { status: "queued", limit: 10 }),
    ]);
    const help = h("p", prose("Jobs wait in the queue until one starts: `reinforced worker`."));
    const more = h("a", { href: "#/jobs?status=queued" }, `All ${count(fleet.queued, "queued job")}`);
    render(
      body,
      stats(
        ["Workers", whole(fleet.items.length)],
        ["Running", whole(fleet.running)],
        ["Queued", whole(fleet.queued)],
        ["Longest wait", duration(fleet.oldest_queued_seconds)],
      ),
      card(null, fleet.items.length ? table(WORKERS, fleet.items) : empty("No worker is alive", help)),
      queue.items.length > 0 &&
        card("Newest in the queue", table(QUEUE, queue.items), queue.next_cursor && h("p.caption", more)),
    );
  });
  return [heading("Workers"), body];
}
