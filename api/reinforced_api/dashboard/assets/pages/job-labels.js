// Editing a job's name and tags.

import { ApiError } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { field, fieldGrid } from "../lib/fields.js";
import { action } from "../lib/parts.js";

const NAME = { type: "string", description: "Without one, the job goes by its environment." };
const TAGS = { type: "array", items: { type: "string" }, description: "With commas between them." };

/** `save` gets the changes, and `close` is called once they are saved or discarded. */
export function labelsForm(spec, save, close) {
  const name = field("name", NAME, new Map(), { initial: spec.name });
  const tags = field("tags", TAGS, new Map(), { initial: spec.tags });
  const fault = h("span.fault", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    try {
      await save({ name: name.value() ?? "", tags: tags.value() ?? [] });
      close();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      for (const { path, blame } of [name, tags]) {
        blame(error.errors.filter(({ field }) => field.startsWith(path)));
      }
      render(fault, !error.errors.length && error.message);
    }
  }

  return h(
    "form.card.stack",
    { onsubmit, onkeydown: ({ key }) => key === "Escape" && close(), "aria-label": "Edit the job" },
    fieldGrid([name, tags]),
    h("div.row", h("button.primary", "Save"), action("Discard", close, { kind: "quiet" }), fault),
  );
}
