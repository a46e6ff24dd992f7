// The fields of a spec, from the service's own schema.

import { get, route } from "../lib/api.js";
import { h, prose, render } from "../lib/dom.js";
import { field, fieldGrid } from "../lib/fields.js";
import { number } from "../lib/format.js";
import { card } from "../lib/parts.js";
import { flatten, nest } from "../lib/spec.js";
import { show } from "../lib/values.js";

const ABOUT_DEFAULTS = "A blank field takes the grey value in it, which follows from the other fields.";

/** `initial` is a request to start from, and `without` names the fields to leave out. */
export async function specForm(draft, initial = { env: "CartPole-v1" }, without = []) {
  const [{ components }, { items: envs }, { items: presets }] = await Promise.all(
    ["openapi.json", route("envs"), route("presets")].map((url) => get(url)),
  );
  const given = new Map(flatten(initial));
  const make = (path, schema) =>
    field(path, schema, draft, { initial: given.get(path), required: path === "env" });
  const { basics, sections } = fromSchema(components.schemas, envs, make, without);
  const [env, preset] = ["env", "preset"].map((name) => basics.find(({ path }) => path === name));
  const [about, kwargsBox] = [h("p.notice"), h("div")];
  const chosenEnv = () => envs.find(({ id }) => id === env.value());
  let kwargs = [];

  function showKwargs() {
    const usual = Object.entries(chosenEnv()?.kwargs ?? {});
    kwargs = usual.map(([name, value]) => make(`env_kwargs.${name}`, schemaLike(value)));
    const section = { name: "Arguments", description: "Passed to the environment.", fields: kwargs };
    kwargsBox.replaceChildren(kwargs.length ? fold(section) : "");
  }

  function showAbout() {
    const chosen = presets.find(({ name }) => name === preset.value());
    render(about, aboutEnv(chosenEnv()), chosen && h("span", chosen.description), h("span", ABOUT_DEFAULTS));
  }

  /** Put a resolved spec's values in the blank fields or, with none, empty them. */
  function hint(spec, varied = []) {
    const resolved = spec && { ...spec, env_kwargs: { ...chosenEnv()?.kwargs, ...spec.env_kwargs } };
    const values = new Map(resolved ? [...flatten(resolved), ["seed", "random"]] : []);
    varied.forEach((path) => values.set(path, "varies"));
    for (const { path, schema, hint } of fields())
      hint(values.has(path) ? show(values.get(path), schema) : "");
  }

  env.input.addEventListener("input", showKwargs);
  [env, preset].forEach(({ input }) => input.addEventListener("input", showAbout));
  showKwargs();
  showAbout();

  const fields = () => [...basics, ...sections.flatMap(({ fields }) => fields), ...kwargs];
  const pairs = () => fields().map(({ path, value }) => [path, value()]);
  return {
    basics: card(null, about, fieldGrid(basics)),
    folds: [sections.map(fold), kwargsBox],
    fields,
    hint,
    value: () => nest(pairs().filter(([, value]) => value !== undefined)),
  };
}

function fromSchema(schemas, envs, make, without) {
  const { env, env_kwargs, ...properties } = schemas.Spec.properties;
  const basics = [make("env", { ...env, enum: envs.map(({ id }) => id) })];
  const sections = [];
  for (const [name, schema] of Object.entries(properties).filter(([name]) => !without.includes(name))) {
    const section = schemas[schema.$ref?.split("/").pop()];
    const inner = ([key, schema]) => make(`${name}.${key}`, schema);
    if (section) sections.push({ ...section, name, fields: Object.entries(section.properties).map(inner) });
    else basics.push(make(name, schema));
  }
  return { basics, sections };
}

/** An environment's arguments have no schema, only defaults. */
function schemaLike(value) {
  if (Array.isArray(value))
    return typeof value[0] === "number" ? { type: "array", items: { type: "number" } } : {};
  return typeof value === "object" ? {} : { type: typeof value };
}

function aboutEnv(env) {
  if (!env) return null;
  const solved = env.reward_threshold == null ? "" : `, solved at ${number(env.reward_threshold)}`;
  const waits = !env.available && " No live worker has it, so the job will wait for one.";
  const shape = `: ${env.observation_size} inputs, actions ${env.action_space}${solved}.`;
  return h("span", h("strong", env.id), shape, waits);
}

/** A fold never hides a value that will be sent. */
function fold({ name, description, fields }) {
  const open = name === "stop" || fields.some(({ input }) => input.value);
  const summary = h("summary", h("h2", name), h("span.muted", prose(description.split("\n\n")[0])));
  return h("details.card", { open }, summary, fieldGrid(fields));
}
