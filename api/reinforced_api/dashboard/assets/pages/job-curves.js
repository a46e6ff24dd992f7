import { chart, curve, GREY, metricCurve, PALETTE, scoreCurve } from "../lib/chart.js";
import { h, render } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { card, picker } from "../lib/parts.js";
import { measure, metricNames, named } from "../lib/scores.js";
import { history } from "../lib/work.js";

// A title, the history that it is drawn from, and the field. Not every algorithm reports every field.
const DIAGNOSTICS = [
  ["Episode length", "episodes", "length"],
  ["Entropy", "updates", "entropy"],
  ["Gradient norm", "updates", "grad_norm"],
  ["Policy loss", "updates", "loss"],
  ["KL divergence of each update", "updates", "kl"],
  ["Critic loss", "updates", "value_loss"],
  ["The critic's explained variance", "updates", "explained_variance"],
];

export function jobCurves(signal) {
  const returns = chart(signal, 350);
  const diagnostics = h("div.panels");
  const panels = DIAGNOSTICS.map(([title, source, field], index) => {
    const { element, draw } = chart(signal, 150);
    const style = { label: "value", colour: PALETTE[index + 1], width: 1.5 };
    const box = diagnostics.appendChild(card(title, element));
    return (histories) => {
      const line = curve(histories[source], field, style);
      box.hidden = line.y.every((value) => value == null);
      draw([line]);
    };
  });
  const [scores, metrics] = [scorePanel(signal), metricPanel(signal)];
  let drawn;

  async function update(job) {
    const { id, status, spec, progress } = job;
    const state = `${status} ${progress.updates}`;
    if (state === drawn) return;
    const [episodes, updates] = await Promise.all([history(id, "episodes"), history(id, "updates")]);
    drawn = state;

    const label = episodes.at(-1)?.episode > episodes.length ? "episodes, averaged" : "episodes";
    returns.draw([
      curve(episodes, "return", { label, colour: `${PALETTE[0]}66`, width: 1 }),
      curve(updates, "mean_return", { label: "training mean", colour: PALETTE[0], width: 2.5 }),
      targetLine(updates, spec.stop.target_return),
    ]);
    panels.forEach((show) => show({ episodes, updates }));
    scores.update(job, updates);
    metrics.update(job, episodes);
  }

  const measures = h("div.panels", scores.element, metrics.element);
  return { returns: card("Return", returns.element), measures, diagnostics, update };
}

function targetLine(updates, value) {
  const rows = updates.map(({ step }) => ({ step, value }));
  return curve(rows, "value", { label: "target", colour: GREY, width: 1, dash: [5, 5] });
}

function scorePanel(signal) {
  const [plot, about] = [chart(signal, 220), h("p.toolbar.muted")];
  const element = card("Score during training", about, plot.element);

  function update({ spec }, updates) {
    element.hidden = !spec.evaluation.every_steps;
    render(about, `Mean ${measure(spec.evaluation)}`);
    const line = scoreCurve(updates, { label: `${spec.evaluation.mode} score`, colour: PALETTE[2] });
    plot.draw([line, targetLine(updates, spec.stop.target_score)]);
  }

  return { element, update };
}

/** One metric at a time, since there may be dozens, each on its own scale. */
function metricPanel(signal) {
  const [plot, toolbar] = [chart(signal, 220), h("div.toolbar")];
  const element = card("Metrics", toolbar, plot.element);
  let job, episodes, chosen;

  function show() {
    const { metrics } = job.progress;
    const names = metricNames([metrics], job.spec.evaluation.metric);
    element.hidden = !names.length;
    if (!names.length) return;
    const name = chosen ?? names[0];
    const options = names.map((each) => [each, each]);
    const mean = h("span.muted", `training mean ${number(named(metrics, name))}`);
    render(toolbar, picker("Metric", options, name, pick), mean);
    plot.draw([metricCurve(episodes, name, { label: name, colour: PALETTE[5], width: 1.5 })]);
  }

  function pick(name) {
    chosen = name;
    show();
  }

  function update(...latest) {
    [job, episodes] = latest;
    show();
  }

  return { element, update };
}
