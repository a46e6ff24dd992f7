// Form fields made from JSON Schema. A blank field is left out of the request, so the service chooses it.

import { h, prose, render } from "./dom.js";
import { setting } from "./format.js";
import { failure } from "./parts.js";
import { choices, kind, read, show, Unreadable } from "./values.js";

/** It starts from the draft, or else from `initial`. A `required` choice cannot be blank. */
export function field(path, schema, draft, options = {}) {
  const { initial, required, label = path.split(".").pop(), parse = (text) => read(text, schema) } = options;
  const id = `field-${path}`;
  const attributes = { id, name: path, "aria-describedby": `${id}-help` };
  const blank = h("option", { value: "" });
  const offered = choices(schema)?.map((choice) => h("option", String(choice)));
  const input = offered
    ? h("select", attributes, !required && blank, offered)
    : h("input", { ...attributes, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  const untouched = initialText(initial, schema);
  input.value = draft.get(path) ?? untouched;
  input.addEventListener("input", () => draft.set(path, input.value));
  const [fault, echo] = [h("div.fault"), h("span.echo")];
  const format = kind(schema).type === "object" && " Write it as a JSON object.";
  const help = h("small", { id: `${id}-help` }, fault, echo, prose(schema.description), format);

  function value() {
    // A copied value goes back exactly as it came, even a tag with a comma in it.
    if (input.value === untouched) return initial;
    return input.value.trim() ? parse(input.value.trim()) : undefined;
  }

  return {
    path,
    label,
    schema,
    input,
    value,
    element: h("div.field", h("label", { for: id }, label), input, help),
    /** Say how the text was read, where that is not plain. Returns the reason if it cannot be read. */
    check() {
      render(echo);
      try {
        const reading = value();
        const plain = reading == null || bare(setting(reading)) === bare(input.value);
        render(echo, !plain && `Read as ${setting(reading)}`);
      } catch (error) {
        if (!(error instanceof Unreadable)) throw error;
        return error.message;
      }
    },
    /** Show what a blank field stands for. */
    hint(text) {
      if (offered) blank.textContent = text && `${text} (default)`;
      else input.placeholder = text;
    },
    /** Replace the choices by [label, values] groups. The chosen value stays, even if they lack it. */
    offer(groups) {
      const chosen = input.value;
      const option = (value) => h("option", { value }, value);
      const group = ([label, values]) => h("optgroup", { label }, values.map(option));
      input.replaceChildren(...groups.filter(([, values]) => values.length).map(group));
      if (!groups.some(([, values]) => values.includes(chosen))) input.prepend(option(chosen));
      input.value = chosen;
    },
    blame(faults) {
      render(fault, faults.map(failure));
      input.ariaInvalid = faults.length ? "true" : null;
    },
  };
}

function initialText(value, schema) {
  if (value === undefined) return "";
  if (!choices(schema)) return show(value, schema);
  // The service takes a choice in any case, and a sweep's jobs keep the grid's spelling.
  const same = (choice) => String(choice).toLowerCase() === String(value).toLowerCase();
  return String(choices(schema).find((choice) => choice === value) ?? choices(schema).find(same) ?? "");
}

const bare = (text) => text.replace(/[\s[\]"]/g, "");

export function fieldGrid(fields) {
  const elements = fields.map(({ element }) => element);
  return h("div.fields", elements);
}

/** A fold never hides a value that will be sent. */
export function fold({ name, description, fields, open }) {
  open ||= fields.some(({ input }) => input.value);
  const summary = h("summary", h("h2", name), h("span.muted", prose(description.split("\n\n")[0])));
  return h("details.card", { open }, summary, fieldGrid(fields));
}
