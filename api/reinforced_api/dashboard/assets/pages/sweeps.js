import { get, query, route } from "../lib/api.js";
import { formLink, ownerFilter, ownerLink } from "../lib/caller.js";
import { h, render } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { card, empty, heading, meter, pager, table, when } from "../lib/parts.js";
import { badge, countsText, finished, sweepShareDone } from "../lib/work.js";

const title = ({ id, name, env, owner }) => {
  const link = h("a.title", { id: `open-${id}`, href: `#/sweeps/${id}` }, name || env);
  return [h("div.row", link, ownerLink("sweeps", { owner })), h("small.mono", id)];
};

const COLUMNS = [
  ["Sweep", title, "text"],
  ["Status", (sweep) => [badge(sweep), !finished(sweep) && meter(sweepShareDone(sweep))]],
  ["Environment", (sweep) => sweep.env, "wide"],
  ["Jobs", countsText, "wide"],
  ["Created", (sweep) => when(sweep.created_at), "number muted"],
];

export async function sweepsPage({ params, signal }) {
  const trail = params.getAll("cursor");
  const owner = params.get("owner");
  const list = h("div");
  const newSweep = () => formLink("New sweep", "#/sweeps/new", { primary: true });
  await live(signal, 2000, async () => {
    const { items, next_cursor } = await get(route("sweeps"), { owner, cursor: trail.at(-1), limit: 25 });
    const help = h("p", "One run proves little. A sweep tries each setting on several seeds and ranks them.");
    const nothing = empty(owner ? `No sweeps by ${owner}` : "No sweeps yet", help, newSweep());
    const rows = items.length ? table(COLUMNS, items) : nothing;
    render(list, card(null, rows), pager("sweeps", { owner }, trail, next_cursor));
  });
  const filters = h(
    "div.row.filters",
    ownerFilter(owner, (chosen) => (location.hash = `#/sweeps${query({ owner: chosen })}`)),
    owner && h("a", { href: "#/sweeps" }, "Clear filters"),
  );
  return [heading("Sweeps", null, newSweep()), filters, list];
}
