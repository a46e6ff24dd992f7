// A job's log, which grows by the lines after the last one seen.

import { get, route } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { card } from "../lib/parts.js";

// As in the service, a long log keeps its first lines and its latest ones.
const [FIRST_LINES, MOST_LINES] = [1000, 5000];

export function jobLog() {
  const box = h("div.log.mono", { role: "log", "aria-label": "Log", "aria-live": "off", tabindex: 0 });
  const element = card("Log", box);
  const lines = [];
  element.hidden = true;
  // The first lines arrive before the page is shown, when there is nothing to scroll.
  const observer = new ResizeObserver(() => {
    if (!box.clientHeight) return;
    box.scrollTop = box.scrollHeight;
    observer.disconnect();
  });
  observer.observe(box);

  async function update({ id }) {
    const { items } = await get(route("jobs", id, "logs"), {
      cursor: lines.at(-1)?.number,
      limit: MOST_LINES,
    });
    if (!items.length) return;
    const following = box.scrollHeight - box.scrollTop - box.clientHeight < 20;
    for (const line of items) {
      box.append(row(line, lines.at(-1)));
      lines.push(line);
    }
    if (lines.length > MOST_LINES) dropMiddle(lines.length - MOST_LINES);
    element.hidden = false;
    if (following) box.scrollTop = box.scrollHeight;
  }

  function dropMiddle(amount) {
    lines.splice(FIRST_LINES, amount);
    [...box.children].slice(FIRST_LINES, FIRST_LINES + amount).forEach((node) => node.remove());
    box.children[FIRST_LINES].replaceWith(row(lines[FIRST_LINES], lines[FIRST_LINES - 1]));
  }

  return { element, update };
}

const { format: clock } = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

function row({ number, time, source, text }, previous) {
  const dropped = number - (previous?.number ?? 0) - 1;
  return h(
    "div",
    { "data-source": source },
    dropped > 0 && h("p.gap", `${count(dropped, "line")} dropped`),
    h("span.muted", clock(new Date(time))),
    h("span.line", source === "service" && h("em", "service: "), text),
  );
}
