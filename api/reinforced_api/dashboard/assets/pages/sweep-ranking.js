// A sweep's groups as a table.

import { PALETTE } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { compact, number, percent, setting, shortPath } from "../lib/format.js";
import { card, picker, swatch, table } from "../lib/parts.js";
import { cutText, evaluated, heldOut, measure, metricNames, named, score } from "../lib/scores.js";

const ABOUT_RANKS =
  "Settings are ranked by the interquartile mean (IQM) of their seeds' scores, with a 95% bootstrap interval. " +
  "A failed seed has no score, and for the rank counts as below any score. Ties go to the faster learner.";

const values = ({ settings, implied }) => ({ ...settings, ...implied });

/** The grid's paths, and then those that differ because of them. */
export const variedPaths = (groups) => [...new Set(groups.flatMap((group) => Object.keys(values(group))))];

const settingColumn = (path, title = shortPath(path)) => [
  title,
  (group) => h("span.mono", setting(values(group)[path] ?? "none")),
];

export function settingsTable(groups, ...first) {
  const title = (path) => [shortPath(path), !(path in groups[0].settings) && h("small", "follows")];
  return table([...first, ...variedPaths(groups).map((path) => settingColumn(path, title(path)))], groups);
}

/** `best` is the best job, if any. The `chosen` metric has a column, and `pick` is told of another choice. */
export function rankingCards(sweep, best, chosen, pick) {
  const { groups, request } = sweep;
  const names = metricNames(groups.map(({ metrics }) => metrics));
  const shown = chosen ?? names.find((name) => name !== sweep.metric) ?? names[0];
  const options = names.map((name) => [name, name]);
  const toolbar = h(
    "div.toolbar",
    h("p.measure", "Ranked by the mean ", h("strong", measure(sweep)), "."),
    names.length > 0 && h("div.row", h("span.muted", "Also show"), picker("Metric", options, shown, pick)),
  );
  const mean = ({ metrics }) => number(named(metrics, shown));
  const place = ({ iqm }, index) => [swatch(PALETTE[index] ?? "transparent"), iqm == null ? "–" : index + 1];
  const rank = ["Rank", place, "tight"];
  const middle = ({ iqm, runs }) => [h("strong", number(iqm)), losses(runs, request.seeds.length)];
  const grid = Object.keys(request.grid ?? {});
  const columns = [
    rank,
    ...grid.map((path) => [...settingColumn(path), "text"]),
    ["IQM", middle, "number"],
    ["95% interval", ({ interval }) => interval?.map(number).join(" to ") ?? "–", "number"],
    ["", whisker(groups), "wide"],
    ...(names.length ? [[[shown, h("small", "mean")], mean, "number text"]] : []),
    ["Reached target", (group) => percent(group.reached_target), "number"],
    ["Steps to it", (group) => compact(group.steps_to_target), "number"],
    ["Seeds", ({ runs }) => h("div.seeds", runs.map(seedLink))],
  ];
  return [
    card("Ranking", toolbar, table(columns, groups), best && aboutBest(best), h("p.caption", ABOUT_RANKS)),
    variedPaths(groups).length > grid.length &&
      card("All that differs between the settings", settingsTable(groups, rank)),
  ];
}

/** A sweep's own figures do not say how it was evaluated, but its jobs do. */
function aboutBest(job) {
  const [random, cut, other] = [score(job, "random"), cutText(evaluated(job)), heldOut(job.spec)];
  return h(
    "p.caption.best",
    `The best job scores ${number(score(job))}`,
    cut && `, with ${cut}`,
    other && [", on other arguments: ", h("code", other)],
    random == null ? "." : `. Random actions score ${number(random)} there.`,
  );
}

/** The seeds that a group's figures leave out for good. */
function losses(runs, seeds) {
  const having = (status) => runs.filter((run) => run.status === status).length;
  const lost = {
    failed: having("failed"),
    cancelled: having("cancelled"),
    deleted: seeds - runs.length,
    "without a score": runs.filter(({ status, score }) => status === "succeeded" && score == null).length,
  };
  return Object.entries(lost).map(
    ([how, amount]) =>
      amount > 0 && h("small", { class: how === "failed" && "fault" }, `${amount} of ${seeds} ${how}`),
  );
}

function whisker(groups) {
  const ends = groups.flatMap(({ interval }) => interval ?? []);
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const place = (value) => (most > least ? (100 * (value - least)) / (most - least) : 50);
  return ({ iqm, interval }) =>
    interval &&
    h(
      "span.whisker",
      h("i", { style: { left: `${place(interval[0])}%`, right: `${100 - place(interval[1])}%` } }),
      h("b", { style: { left: `${place(iqm)}%` } }),
    );
}

function seedLink({ job_id, seed, status, score }) {
  const title = `Seed ${seed}: ${status}${score == null ? "" : `, score ${number(score)}`}`;
  return h("a.badge", { href: `#/jobs/${job_id}`, "data-status": status, title, "aria-label": title }, seed);
}
