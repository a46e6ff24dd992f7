// Form fields made from JSON Schema. A blank field is left out of the request, so the service chooses it.

import { h, prose, render } from "./dom.js";
import { setting } from "./format.js";

/** The schema of a value, less the null that it may also be. */
const form = (schema) => schema.anyOf?.[0] ?? schema;

export function field(path, schema, initial) {
  const id = `field-${path}`;
  const choices = form(schema).type === "boolean" ? [true, false] : form(schema).enum;
  const blank = h("option", { value: "" });
  const options = choices?.map((choice) => h("option", String(choice)));
  const attributes = { id, name: path, "aria-describedby": `${id}-help` };
  const input = choices
    ? h("select", attributes, blank, options)
    : h("input", { ...attributes, autocomplete: "off", spellcheck: "false" });
  input.value = initial == null ? "" : show(initial, schema);
  const untouched = input.value;
  const fault = h("span.fault");
  const help = h("small", { id: `${id}-help` }, fault, prose(schema.description));

  return {
    path,
    input,
    element: h("div.field", h("label", { for: id }, path.split(".").pop()), input, help),
    // A copied value goes back exactly as it came, null included.
    value: () => (input.value === untouched ? initial : read(input.value.trim(), schema)),
    /** Show what a blank field stands for. */
    hint(value) {
      const text = show(initial === null ? null : value, schema);
      if (choices) blank.textContent = text;
      else input.placeholder = text;
    },
    blame(message) {
      render(fault, message);
      input.ariaInvalid = message ? "true" : null;
    },
  };
}

function show(value, schema) {
  if (value == null) return value === null ? "none" : "default";
  if (form(schema).type !== "array") return setting(value);
  return value.length || form(schema).items.type === "string" ? value.join(", ") : "[]";
}

function read(text, schema) {
  const { type, items } = form(schema);
  if (text === "") return undefined;
  if (schema.anyOf && /^(none|null)$/i.test(text)) return null;
  if (type === "string") return text;
  if (type !== "array") return literal(text);
  if (items.type === "string") return text.split(/\s*,\s*/).filter(Boolean);
  return literals(text.replace(/^\[(.*)\]$/, "$1"));
}

/** A number, a boolean or JSON where the text looks like one. Otherwise text, for the service to judge. */
function literal(text) {
  const number = Number(text.replaceAll("_", ""));
  // JSON would send an overflow as null, which asks for the default.
  if (/\d/.test(text) && !Number.isNaN(number)) return Number.isFinite(number) ? number : text;
  try {
    return JSON.parse(/^(true|false)$/i.test(text) ? text.toLowerCase() : text);
  } catch {
    return text;
  }
}

/** Values with commas between them. A comma inside brackets belongs to its value. */
export const literals = (text) => (text.match(/\[[^\]]*\]|[^,\s]+/g) ?? []).map(literal);
