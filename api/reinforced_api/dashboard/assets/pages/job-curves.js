import { chart, curve, GREY, PALETTE } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { card } from "../lib/parts.js";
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
  let drawn;

  async function update({ id, status, spec, progress }) {
    const state = `${status} ${progress.updates}`;
    if (state === drawn) return;
    const [episodes, updates] = await Promise.all([history(id, "episodes"), history(id, "updates")]);
    drawn = state;

    const label = episodes.at(-1)?.episode > episodes.length ? "episodes, averaged" : "episodes";
    const target = updates.map(({ step }) => ({ step, value: spec.stop.target_return }));
    returns.draw([
      curve(episodes, "return", { label, colour: `${PALETTE[0]}66`, width: 1 }),
      curve(updates, "mean_return", { label: "training mean", colour: PALETTE[0], width: 2.5 }),
      curve(target, "value", { label: "target", colour: GREY, width: 1, dash: [5, 5] }),
    ]);
    panels.forEach((show) => show({ episodes, updates }));
  }

  return { returns: card("Return", returns.element), diagnostics, update };
}
