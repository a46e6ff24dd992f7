// Curves against environment steps, drawn by uPlot. Drag to zoom, double-click to go back.

import { h } from "./dom.js";
import { number, tick, whole } from "./format.js";
import { named } from "./scores.js";

// These read well on both themes, so a change of theme needs no redraw.
export const PALETTE = [
  "#6370f0",
  "#e8862c",
  "#1fa888",
  "#dd5a8f",
  "#3ba7dd",
  "#a26be0",
  "#b5a019",
  "#d9534a",
];
export const GREY = "#868c9b";

const AXIS = {
  stroke: GREY,
  font: "11px Inter, system-ui, sans-serif",
  grid: { stroke: `${GREY}26`, width: 1 },
  ticks: { show: false },
  values: (_, splits) => splits.map(tick),
};

/** `draw` takes curves: { label, colour, x, y } and perhaps `low` and `high` for a band, or a style. */
export function chart(signal, height) {
  const placeholder = h("p.placeholder", { style: { height: `${height}px` } }, "Nothing to draw so far");
  const element = h("div.chart", placeholder);
  const size = () => ({ width: element.clientWidth, height });
  let plot, labels;
  let zoomed = false;

  const observer = new ResizeObserver(() => requestAnimationFrame(() => plot?.setSize(size())));
  observer.observe(element);
  element.addEventListener("dblclick", () => (zoomed = false));
  signal.addEventListener("abort", () => {
    observer.disconnect();
    plot?.destroy();
  });

  function draw(all) {
    const curves = all.filter(({ y }) => y.some((value) => value != null));
    if (signal.aborted) return;
    if (!curves.length) {
      plot?.destroy();
      plot = labels = undefined;
      return element.append(placeholder);
    }
    const data = uPlot.join(curves.map(({ x, y, low, high }) => (low ? [x, y, low, high] : [x, y])));
    const fresh = JSON.stringify(curves.map(({ label, colour }) => [label, colour]));
    if (fresh === labels) {
      plot.setData(data, !zoomed);
      if (zoomed) plot.redraw();
      return;
    }
    [labels, zoomed] = [fresh, false];
    plot?.destroy();
    placeholder.remove();
    const hooks = { setSelect: [({ select }) => (zoomed ||= select.width > 0)] };
    plot = new uPlot({ ...size(), ...options(curves, height), hooks }, data, element);
  }

  return { element, draw };
}

/** A field of a history's rows, as a curve. */
export const curve = (rows, field, style) => ({
  x: rows.map(({ step }) => step),
  y: rows.map((row) => row[field]),
  ...style,
});

export const metricCurve = (episodes, name, style) => ({
  ...curve(episodes, "metrics", style),
  y: episodes.map(({ metrics }) => named(metrics, name) ?? null),
});

/** The few updates that were evaluated. */
export function scoreCurve(updates, style) {
  const scored = updates.filter(({ score }) => score != null);
  return curve(scored, "score", { dots: true, ...style });
}

function options(curves, height) {
  const series = [{ label: "step", value: readout(whole) }];
  const bands = [];
  for (const { label, colour, low, width = 2, dash, dots } of curves) {
    const points = { show: (plot) => Boolean(dots) || plot.data[0].length === 1, size: 5, fill: colour };
    series.push({ label, stroke: colour, width, dash, points, spanGaps: true, value: readout(number) });
    if (low) {
      const edge = () => ({ class: "edge", stroke: "transparent", points: { show: false }, spanGaps: true });
      series.push(edge(), edge());
      bands.push({ series: [series.length - 1, series.length - 2], fill: `${colour}26` });
    }
  }
  return {
    series,
    bands,
    padding: [8, 14, 0, 0],
    scales: { x: { time: false } },
    axes: [
      { ...AXIS, size: 26, space: 60 },
      { ...AXIS, size: 54, space: Math.min(height / 6, 45) },
    ],
    cursor: { y: false, points: { show: false }, dataIdx: lastValueUpTo },
    legend: { markers: { width: 0, fill: (plot, index) => plot.series[index].stroke?.(plot, index) } },
  };
}

/** The legend shows the value under the cursor, or else the latest. */
const readout = (format) => (plot, value, index, row) =>
  format(row == null ? plot.data?.[index].findLast((other) => other != null) : value);

/** Curves have rows at different steps, so each reads its own last value at or before the cursor. */
function lastValueUpTo(plot, index, row) {
  if (row == null) return row;
  const found = plot.data[index].findLastIndex((value, other) => other <= row && value != null);
  return found < 0 ? row : found;
}
