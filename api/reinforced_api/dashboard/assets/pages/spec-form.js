// The fields of a spec, from the service's own schema.

import { get, route } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { field, fieldGrid, fold } from "../lib/fields.js";
import { card } from "../lib/parts.js";
import { flatten, nest } from "../lib/spec.js";
import { show } from "../lib/values.js";
import { envForm } from "./env-form.js";

const ABOUT_DEFAULTS = "A blank field takes the grey value in it, which follows from the other fields.";

/** `initial` is a request to start from, and `without` names the fields to leave out. */
export async function specForm(draft, initial = { env: "CartPole-v1" }, without = []) {
  const [{ components }, { items: envs }, { items: presets }] = await Promise.all(
    ["openapi.json", route("envs"), route("presets")].map((url) => get(url)),
  );
  const given = new Map(flatten(initial));
  const make = (path, schema) => field(path, schema, draft, { initial: given.get(path) });
  const env = envForm(components.schemas.Spec.properties, envs, draft, initial);
  const madeApart = ["env", "code", "env_kwargs"];
  const { basics, sections } = fromSchema(components.schemas, make, [...madeApart, ...without]);
  const preset = basics.find(({ path }) => path === "preset");
  const aboutPreset = h("span");
  const showPreset = () =>
    render(aboutPreset, presets.find(({ name }) => name === preset.value())?.description);

  /** Put a resolved spec's values in the blank fields or, with none, empty them. */
  function hint(spec, varied = []) {
    const resolved = spec && { ...spec, env_kwargs: { ...env.defaults(), ...spec.env_kwargs } };
    const values = new Map(resolved ? [...flatten(resolved), ["seed", "random"]] : []);
    varied.forEach((path) => values.set(path, "varies"));
    for (const { path, schema, hint } of fields())
      hint(values.has(path) ? show(values.get(path), schema) : "");
  }

  preset.input.addEventListener("input", showPreset);
  showPreset();

  const folded = sections.flatMap(({ fields }) => fields);
  const fields = () => [env.code, env.choice(), ...basics, ...folded, ...env.kwargs()];
  const foremost = initial.evaluate_only ? "evaluation" : "stop";
  const about = h("p.notice", env.about, aboutPreset, h("span", ABOUT_DEFAULTS));
  const pairs = () => fields().map(({ path, value }) => [path, value()]);
  return {
    basics: card(null, about, fieldGrid([env.code, env, ...basics])),
    folds: [env.box, sections.map((section) => fold({ ...section, open: section.name === foremost }))],
    ready: env.ready,
    watch: env.watch,
    resending: env.code.resending,
    fields,
    hint,
    value: () => nest(pairs().filter(([, value]) => value !== undefined)),
  };
}

function fromSchema(schemas, make, without) {
  const { properties } = schemas.Spec;
  const [basics, sections] = [[], []];
  for (const [name, schema] of Object.entries(properties).filter(([name]) => !without.includes(name))) {
    const section = schemas[schema.$ref?.split("/").pop()];
    const inner = ([key, schema]) => make(`${name}.${key}`, schema);
    if (section) sections.push({ ...section, name, fields: Object.entries(section.properties).map(inner) });
    else basics.push(make(name, schema));
  }
  return { basics, sections };
}
