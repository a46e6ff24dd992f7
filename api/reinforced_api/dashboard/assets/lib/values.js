// Between what people type and the values of a JSON Schema. Text with two readings is refused, never guessed.

import { setting } from "./format.js";

export class Unreadable extends Error {}

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const THOUSANDS = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/;
const DECIMAL_COMMA = /^[+-]?\d+,\d+$/;
const TIMES = /(?<=\d)\s*[x×]\s*(?=\d)/gi;
const [YES, NO, NONE] = [/^(true|yes|on)$/i, /^(false|no|off)$/i, /^(none|null)$/i];

/** The schema of a value, less the null that it may also be. */
export const kind = (schema) => schema.anyOf?.[0] ?? schema;
export const choices = (schema) => (kind(schema).type === "boolean" ? [true, false] : kind(schema).enum);

export function show(value, schema) {
  if (value === null) return "none";
  if (!Array.isArray(value) || kind(schema).type !== "array") return setting(value);
  return value.length || kind(schema).items.type === "string" ? value.map(setting).join(", ") : "[]";
}

export function read(text, schema) {
  const { type, items } = kind(schema);
  if (type === "array") return readList(text, items);
  if (type === "object") return readObjects(text, 1)[0];
  if (schema.anyOf && NONE.test(text)) return null;
  if (type === "integer" || type === "number") return readNumber(text, type);
  return type === "string" || kind(schema).enum ? text : readLiteral(text);
}

/** Values with commas or spaces between them. A list among them is written [64, 64] or 64x64. */
export function readSeveral(text, schema) {
  if (kind(schema).type === "object" || text.startsWith("{")) return readObjects(text);
  // Words may hold spaces and digits, so only commas part them.
  if ((kind(schema).items ?? kind(schema)).type === "string" && !kind(schema).enum) {
    const phrases = text.match(/\[[^\]]*\]|[^,\s][^,]*/g) ?? [];
    return phrases.map((phrase) => read(phrase.trim(), schema));
  }
  const plain = text.replace(/[\d.e+-]+(,[\d.e+-]+)+/gi, (run) => settleCommas(run, kind(schema)));
  const words = plain.replace(TIMES, "x").match(/\[[^\]]*\]|[^,;\s]+/g) ?? [];
  return words.map((word) => read(word, schema));
}

function readList(text, items) {
  if (items.type === "string") return readWords(text);
  if (NONE.test(text)) return [];
  return readSeveral(text.replace(/^[[(](.*)[\])]$/, "$1").replace(TIMES, " "), items);
}

function readWords(text) {
  const literal = text.startsWith("[") && readLiteral(text);
  if (Array.isArray(literal)) return literal;
  const words = text.replace(/^\[([^\]]*)\]$/, "$1").split(",");
  return words.map((word) => word.trim()).filter(Boolean);
}

function readObjects(text, most = Infinity) {
  const values = readLiteral(`[${text}]`);
  const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
  if (Array.isArray(values) && values.length <= most && values.every(isObject)) return values;
  throw new Unreadable('Write a JSON object, such as {"level": "hard", "size": 8}.');
}

/** In a list, a comma with no space after it may part two values, mark thousands or stand for a point. */
function settleCommas(run, schema) {
  const { type, maximum = Infinity } = schema.items ?? schema;
  const [joined, parted] = [run.replaceAll(",", ""), run.replaceAll(",", ", ")];
  // No value begins with a zero, so 1,024 is one. 64,128 is two where 64128 would be over the limit.
  const canPart = !/,0\d/.test(run);
  const readings = [
    THOUSANDS.test(run) && (Number(joined) <= maximum || !canPart) && joined,
    type === "number" && DECIMAL_COMMA.test(run) && run.replace(",", "."),
    canPart && parted,
  ].filter(Boolean);
  if (readings.length > 1) throw ambiguous(run, readings);
  return readings[0] ?? run;
}

function readNumber(text, type) {
  if (type === "integer" && /^[1-9]\d{0,2}\.000$/.test(text)) {
    throw ambiguous(text, [text.replace(".", ""), Number(text)]);
  }
  if (type === "number" && THOUSANDS.test(text) && DECIMAL_COMMA.test(text)) {
    throw ambiguous(text, [text.replace(",", ""), Number(text.replace(",", "."))]);
  }
  if (/^0\d/.test(text)) {
    throw new Unreadable(
      `“${text}” looks like the end of another number. Write each without commas or spaces.`,
    );
  }
  const digits = text.replace(THOUSANDS.test(text) ? /,/g : /_/g, "");
  // JSON would send an overflow as null, which asks for the default.
  if (NUMBER.test(digits) && Number.isFinite(Number(digits))) return Number(digits);
  throw new Unreadable(
    `“${text}” is not a number${text.includes(",") ? ". Write decimals with a point" : ""}.`,
  );
}

/** A boolean, null or JSON where the text looks like one. Otherwise text, for the service to judge. */
function readLiteral(text) {
  if (YES.test(text) || NO.test(text)) return YES.test(text);
  if (NONE.test(text)) return null;
  if (NUMBER.test(text)) return readNumber(text, "number");
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function ambiguous(text, readings) {
  const options = readings.map((reading) => `“${reading}”`).join(" or ");
  return new Unreadable(`“${text}” could mean ${options}. Write the one that you mean.`);
}
