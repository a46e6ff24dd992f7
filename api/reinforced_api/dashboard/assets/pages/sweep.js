import { download, get, getText, query, route } from "../lib/api.js";
import { chart, PALETTE } from "../lib/chart.js";
import { h, render } from "../lib/dom.js";
import { compact, number, percent, setting, shortPath } from "../lib/format.js";
import { live } from "../lib/live.js";
import { action, badge, card, heading, meter, swatch, table, when } from "../lib/parts.js";
import { countsText, endAction, finished, sweepShareDone } from "../lib/work.js";

const ABOUT_BANDS =
  "A line is the mean over seeds, and its band spans the lowest and the highest. " +
  `At most the best ${PALETTE.length} settings are drawn.`;
const ABOUT_RANKS =
  "Settings are ranked by the interquartile mean (IQM) of their seeds' scores, with a 95% bootstrap interval. " +
  "Ties go to the faster learner, and a failed seed takes the sweep's worst score.";

export async function sweepPage({ id, signal }) {
  const [top, ranking] = [h("div.stack"), h("div")];
  const curves = chart(signal, 360);
  const curvesUrl = route("sweeps", id, "curves.csv");
  let [drawn, due] = [null, 0];

  await live(signal, 1500, async () => {
    const sweep = await get(route("sweeps", id));
    const running = h("div.running", meter(sweepShareDone(sweep)), h("span.muted", countsText(sweep)));
    render(top, title(sweep, curvesUrl), !finished(sweep) && running);
    render(ranking, card("Ranking", table(columns(sweep.groups), sweep.groups), h("p.caption", ABOUT_RANKS)));
    // Curves read every job's history, so they wait until a job has begun or ended, or for a while.
    if (countsText(sweep) !== drawn || Date.now() > due) {
      curves.draw(bands(await getText(curvesUrl)));
      [drawn, due] = [countsText(sweep), Date.now() + 10_000];
    }
    return finished(sweep);
  });
  return [top, card("Training mean", curves.element, h("p.caption", ABOUT_BANDS)), ranking];
}

function title(sweep, curvesUrl) {
  const { id, name, env, status, best_job_id: best } = sweep;
  return heading(
    [name || env, badge(status)],
    [
      h("span.mono", id),
      name && h("span", env),
      when(sweep.created_at),
      h("a", { href: `#/jobs${query({ sweep: id })}` }, countsText(sweep)),
    ],
    best && h("a.button.primary", { href: `#/jobs/${best}` }, "Best job"),
    action("curves.csv", () => download(curvesUrl)),
    endAction("sweeps", sweep),
  );
}

function columns(groups) {
  const settings = Object.keys(groups[0]?.settings ?? {}).map((path) => [
    shortPath(path),
    (group) => h("span.mono", setting(group.settings[path])),
  ]);
  const ends = groups.flatMap(({ interval }) => interval ?? []);
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const place = (value) => (most > least ? (100 * (value - least)) / (most - least) : 50);
  const whisker = ({ iqm, interval }) =>
    interval &&
    h(
      "span.whisker",
      h("i", { style: { left: `${place(interval[0])}%`, right: `${100 - place(interval[1])}%` } }),
      h("b", { style: { left: `${place(iqm)}%` } }),
    );
  return [
    ["Rank", (_, index) => [swatch(PALETTE[index] ?? "transparent"), index + 1], "tight"],
    ...settings,
    ["IQM", ({ iqm }) => h("strong", number(iqm)), "number"],
    ["95% interval", ({ interval }) => interval?.map(number).join(" to ") ?? "–", "number"],
    ["", whisker, "wide"],
    ["Reached target", (group) => percent(group.reached_target), "number"],
    ["Steps to it", (group) => compact(group.steps_to_target), "number"],
    ["Seeds", ({ runs }) => h("div.seeds", runs.map(seedLink))],
  ];
}

function seedLink({ job_id, seed, status, score }) {
  const title = `Seed ${seed}: ${status}${score == null ? "" : `, score ${number(score)}`}`;
  return h("a.badge", { href: `#/jobs/${job_id}`, "data-status": status, title, "aria-label": title }, seed);
}

/** Curves from the CSV: `group`, a column for each setting, then `step`, `mean`, `low`, `high` and `seeds`. */
function bands(csv) {
  const [header, ...rows] = csv.trim().split(/\r?\n/).map(cells);
  const best = rows.filter(([group]) => group < PALETTE.length);
  return [...Map.groupBy(best, ([group]) => group)].map(([group, points]) => {
    const [x, y, low, high] = [-5, -4, -3, -2].map((index) => points.map((row) => Number(row.at(index))));
    // The label comes from these same rows, because the ranks can change between two requests.
    const settings = points[0].slice(1, -5).map((value, index) => `${shortPath(header[index + 1])}=${value}`);
    return { label: settings.join(" ") || "all seeds", colour: PALETTE[group], x, y, low, high };
  });
}

function cells(line) {
  const found = line.matchAll(/(?:^|,)(?:"((?:[^"]|"")*)"|([^,]*))/g);
  return Array.from(found, ([, quoted, bare]) => bare ?? quoted.replaceAll('""', '"'));
}
