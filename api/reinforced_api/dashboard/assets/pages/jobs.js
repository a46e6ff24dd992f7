import { get, ifDeleted, query, route } from "../lib/api.js";
import { formLink, ownerFilter, ownerLink } from "../lib/caller.js";
import { h, prose, render } from "../lib/dom.js";
import { compact, duration, number } from "../lib/format.js";
import { live } from "../lib/live.js";
import { action, card, empty, heading, meter, pager, table, tags, when } from "../lib/parts.js";
import { scoreCell } from "../lib/scores.js";
import { badge, jobTitle, pinMark, place, shareDone, STATUSES } from "../lib/work.js";
import { MOST_COMPARED } from "./compare.js";

const FILTERS = ["search", "status", "env", "tag", "owner", "sweep", "from_job"];
// Outlives the page, so that jobs can be picked across filters.
const picked = new Set();

export async function jobsPage({ params, signal }) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, params.get(name)]));
  const trail = params.getAll("cursor");
  const cursor = trail.at(-1);
  const [top, list] = [h("div"), h("div")];
  const showHeading = () => render(top, heading("Jobs", null, compareButton(), newJob()));

  function pick(id, on) {
    picked[on ? "add" : "delete"](id);
    showHeading();
  }

  async function refresh() {
    const { items, next_cursor } = await get(route("jobs"), { ...filters, cursor, limit: 25 });
    const rows = items.length ? table(columns(pick), items) : nothing(query({ ...filters, cursor }));
    render(list, card(null, rows), pager("jobs", filters, trail, next_cursor));
  }

  const [envs] = await Promise.all([get(route("envs")), live(signal, 2000, refresh), untickDeleted()]);
  showHeading();
  return [top, filterBar(filters, envs.items), list];
}

async function untickDeleted() {
  const check = async (id) => (await get(route("jobs", id)).catch(ifDeleted)) ?? picked.delete(id);
  await Promise.all([...picked].map(check));
}

const newJob = () => formLink("New job", "#/jobs/new", { primary: true });

function compareButton() {
  const label = picked.size ? `Compare ${picked.size}` : "Compare";
  if (picked.size < 2 || picked.size > MOST_COMPARED) {
    return h("button", { disabled: true, title: `Tick 2 to ${MOST_COMPARED} jobs` }, label);
  }
  return action(label, () => {
    location.hash = `#/jobs/compare${query({ job: [...picked] })}`;
    picked.clear();
  });
}

const trained = (job) => job.started_at && !job.spec.evaluate_only;

function columns(pick) {
  const checkbox = ({ id }) =>
    h("input", {
      type: "checkbox",
      id: `pick-${id}`,
      checked: picked.has(id),
      "aria-label": `Compare ${id}`,
      onchange: (event) => pick(id, event.target.checked),
    });
  const name = (job) => {
    const link = h("a.title", { id: `open-${job.id}`, href: `#/jobs/${job.id}` }, jobTitle(job));
    const scoreOnly = job.spec.evaluate_only && h("span.muted", "score only");
    return [
      h("div.row", link, pinMark(job), scoreOnly, ownerLink("jobs", job), tags(job.spec.tags)),
      h("small.mono", job.id, h("span.wide", ` · seed ${job.spec.seed}`)),
    ];
  };
  const status = (job) => [
    badge(job),
    job.status === "running" && meter(shareDone(job)),
    place(job) && h("small.place", place(job)),
  ];
  return [
    ["", checkbox, "tight"],
    ["Job", name, "text"],
    ["Status", status],
    ["Environment", (job) => job.spec.env, "wide"],
    ["Steps", (job) => compact(trained(job) ? job.progress.steps : null), "number wide"],
    ["Training mean", (job) => number(job.progress.mean_return), "number wide"],
    ["Score", scoreCell, "number"],
    ["Time", (job) => duration(trained(job) ? job.progress.seconds : null), "number wide"],
    ["Created", (job) => when(job.created_at), "number wide muted"],
  ];
}

function filterBar(filters, envs) {
  const change = (changes) => (location.hash = `#/jobs${query({ ...filters, ...changes })}`);
  const apply = (event) => {
    event.preventDefault();
    change(Object.fromEntries(new FormData(event.currentTarget)));
  };
  const control = (name, label) => ({ id: `filter-${name}`, name, "aria-label": label });
  const select = (name, label, values) =>
    h(
      "select",
      control(name, label),
      h("option", { value: "" }, `Any ${label.toLowerCase()}`),
      values.map((value) => h("option", { selected: value === filters[name] }, value)),
    );
  const text = (name, label) =>
    h("input", { ...control(name, label), type: "search", placeholder: label, value: filters[name] });
  // An environment that came with a job's code is not listed, but an address may name it.
  const ids = [...new Set([...envs.map(({ id }) => id), filters.env])].filter(Boolean);
  return h(
    "form.row.filters",
    { onchange: apply, onsubmit: apply },
    text("search", "Name or id"),
    select("status", "Status", STATUSES),
    select("env", "Environment", ids),
    text("tag", "Tag"),
    ownerFilter(filters.owner, (owner) => change({ owner })),
    filters.sweep && h("a.tag", { href: `#/sweeps/${filters.sweep}` }, `sweep ${filters.sweep}`),
    filters.from_job &&
      h("a.tag", { href: `#/jobs/${filters.from_job}` }, `started from ${filters.from_job}`),
    query(filters) && h("a", { href: "#/jobs" }, "Clear filters"),
  );
}

function nothing(filtered) {
  if (filtered) return empty("No job matches", h("p", "Try fewer filters. A tag must match exactly."));
  const help = prose("Train your first policy here, or run `reinforced train CartPole-v1`.");
  return empty("No jobs yet", h("p", help), newJob());
}
