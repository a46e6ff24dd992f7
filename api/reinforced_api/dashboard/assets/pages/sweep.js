import { download, get, getText, ifDeleted, query, route } from "../lib/api.js";
import { ownerLink, whyNotChange } from "../lib/caller.js";
import { chart, PALETTE } from "../lib/chart.js";
import { h, render } from "../lib/dom.js";
import { shortPath } from "../lib/format.js";
import { live } from "../lib/live.js";
import { action, card, heading, meter, when } from "../lib/parts.js";
import { badge, countsText, endAction, finished, sweepShareDone, waitingNotice } from "../lib/work.js";
import { rankingCards } from "./sweep-ranking.js";

const ABOUT_BANDS =
  "A line is the mean return over seeds, and its band spans the lowest and the highest. " +
  "A seed that failed or was cancelled leaves it where it stopped. " +
  `At most the best ${PALETTE.length} settings are drawn.`;

export async function sweepPage({ id, signal }) {
  const [top, ranking] = [h("div.stack"), h("div.stack")];
  const curves = chart(signal, 360);
  const curvesUrl = route("sweeps", id, "curves.csv");
  let [drawn, due] = [null, 0];
  let sweep, best, metric;

  function showRanking(chosen) {
    metric = chosen;
    render(ranking, rankingCards(sweep, best, metric, showRanking));
  }

  await live(signal, 1500, async () => {
    sweep = await get(route("sweeps", id));
    const { best_job_id: bestId } = sweep;
    if (bestId !== best?.id) best = bestId && (await get(route("jobs", bestId)).catch(ifDeleted));
    const running = h("div.running", meter(sweepShareDone(sweep)), h("span.muted", countsText(sweep)));
    const limit = whyNotChange(sweep) && h("p.muted", whyNotChange(sweep));
    render(top, title(sweep, curvesUrl), limit, !finished(sweep) && running, waitingNotice(sweep));
    showRanking(metric);
    // Curves read every job's history, so they wait until a job has begun or ended, or for a while.
    if (countsText(sweep) !== drawn || Date.now() > due) {
      curves.draw(bands(await getText(curvesUrl, { groups: PALETTE.length })));
      [drawn, due] = [countsText(sweep), Date.now() + 10_000];
    }
    return finished(sweep);
  });
  return [top, card("Training mean", curves.element, h("p.caption", ABOUT_BANDS)), ranking];
}

function title(sweep, curvesUrl) {
  const { id, name, env, best_job_id: best } = sweep;
  return heading(
    [name || env, badge(sweep)],
    [
      h("span.mono", id),
      name && h("span", env),
      when(sweep.created_at),
      ownerLink("sweeps", sweep),
      h("a", { href: `#/jobs${query({ sweep: id })}` }, countsText(sweep)),
    ],
    best && h("a.button.primary", { href: `#/jobs/${best}` }, "Best job"),
    action("curves.csv", () => download(curvesUrl)),
    endAction("sweeps", sweep),
  );
}

/** Curves from the CSV: `group`, a column for each setting, then `step`, `mean`, `low`, `high` and `seeds`. */
function bands(csv) {
  const [header, ...rows] = csv.trim().split(/\r?\n/).map(cells);
  return [...Map.groupBy(rows, ([group]) => group)].map(([group, points]) => {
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
