import { get, route } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { card, empty, heading, meter, pager, table, when } from "../lib/parts.js";
import { badge, countsText, finished, sweepShareDone } from "../lib/work.js";

const title = ({ id, name, env }) => [
  h("a.title", { id: `open-${id}`, href: `#/sweeps/${id}` }, name || env),
  h("small.mono", id),
];

const COLUMNS = [
  ["Sweep", title, "text"],
  ["Status", (sweep) => [badge(sweep), !finished(sweep) && meter(sweepShareDone(sweep))]],
  ["Environment", (sweep) => sweep.env, "wide"],
  ["Jobs", countsText, "wide"],
  ["Created", (sweep) => when(sweep.created_at), "number muted"],
];

export async function sweepsPage({ params, signal }) {
  const trail = params.getAll("cursor");
  const list = h("div");
  const newSweep = () => h("a.button.primary", { href: "#/sweeps/new" }, "New sweep");
  await live(signal, 2000, async () => {
    const { items, next_cursor } = await get(route("sweeps"), { cursor: trail.at(-1), limit: 25 });
    const help = h("p", "One run proves little. A sweep tries each setting on several seeds and ranks them.");
    const rows = items.length ? table(COLUMNS, items) : empty("No sweeps yet", help, newSweep());
    render(list, card(null, rows), pager("sweeps", {}, trail, next_cursor));
  });
  return [heading("Sweeps", null, newSweep()), list];
}
