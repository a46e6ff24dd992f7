// The pieces that pages are made of.

import { query } from "./api.js";
import { h, render } from "./dom.js";
import { ago } from "./format.js";
import { announce } from "./shell.js";

export const when = (time) =>
  h("time", { datetime: time, title: new Date(time).toLocaleString() }, ago(time));
// Times go on ageing on a page that no longer refreshes, as in an outage.
setInterval(
  () => document.querySelectorAll("time").forEach((time) => render(time, ago(time.dateTime))),
  1000,
);

export const tags = (names) => names.map((tag) => h("a.tag", { href: `#/jobs${query({ tag })}` }, tag));
export const swatch = (background) => h("span.swatch", { style: { background } });
export const meter = (share) => h("progress", { value: share, "aria-label": "Progress" });
export const empty = (title, ...help) => h("div.empty", h("h2", title), help);

export const heading = (title, subtitle, ...actions) =>
  h("div.heading", h("div", h("h1", title), subtitle && h("p.row.muted", subtitle)), h("div.row", actions));

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);

const definition = ([name, value, note]) => h("div", h("dt", name), h("dd", value, note && h("small", note)));
export const stats = (...entries) => h("dl.stats", entries.map(definition));
export const facts = (entries) => h("dl.facts", entries.map(definition));

/** Each column is [title, (item, index) => cell, classes]. A `long` table scrolls under its head. */
export function table(columns, items, { long } = {}) {
  const head = columns.map(([title, , classes]) => h("th", { class: classes }, title));
  const row = (item, index) => {
    const cells = columns.map(([, show, classes]) => h("td", { class: classes }, show(item, index)));
    return h("tr", { "data-id": item.id }, cells);
  };
  const content = h("table", h("thead", h("tr", head)), h("tbody", items.map(row)));
  return long ? h("div.scroll.long", { tabindex: 0 }, content) : h("div.scroll", content);
}

/** A choice among [value, text] pairs. */
export function picker(label, options, chosen, pick) {
  const offered = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  const onchange = ({ target }) => pick(target.value);
  return h("select.picker", { "aria-label": label, onchange }, offered);
}

/** What went wrong in an environment's code, and where. */
export const failure = ({ message, traceback }) => [h("p", message), traceback && h("pre", traceback)];

/** A button that runs one thing at a time and reports its failure. With a `question`, it asks first. */
export function action(label, run, { kind, question } = {}) {
  const onclick = async ({ currentTarget: button }) => {
    if (button.ariaBusy || (question && !confirm(question))) return;
    button.ariaBusy = "true";
    announce();
    try {
      await run();
    } catch (error) {
      announce(error.message);
    }
    button.ariaBusy = null;
  };
  // `name` tells one action from another when a refresh decides which elements to keep.
  return h("button", { type: "button", class: kind, name: label, onclick }, label);
}

export const unavailable = (label, reason) => h("button", { disabled: true, title: reason }, label);

/** The service only pages forwards, so the address keeps the `trail` of cursors that led to this page. */
export function pager(path, filters, trail, next) {
  const link = (text, cursor) => h("a.button", { href: `#/${path}${query({ ...filters, cursor })}` }, text);
  const links = [
    trail.length > 1 && link("Newest", []),
    trail.length > 0 && link("Newer", trail.slice(0, -1)),
    next && link("Older", [...trail, next]),
  ];
  return links.some(Boolean) && h("div.row.pager", links);
}
