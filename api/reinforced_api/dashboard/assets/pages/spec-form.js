// The fields of a spec, from the service's own schema.

import { get, route } from "../lib/api.js";
import { h, prose, render } from "../lib/dom.js";
import { field } from "../lib/fields.js";
import { number } from "../lib/format.js";
import { card } from "../lib/parts.js";
import { flatten } from "../lib/work.js";

const BLANKS = { preset: "none", from_job: "none", seed: "random", device: "cpu", name: "", tags: [] };
const ABOUT_DEFAULTS = "A blank field takes its default for this environment.";

/** `initial` is a spec to start from, and `without` names the fields to leave out. */
export async function specForm(initial = { env: "CartPole-v1" }, without = []) {
  const [{ components }, { items: envs }, { items: presets }] = await Promise.all(
    ["openapi.json", route("envs"), route("presets")].map((url) => get(url)),
  );
  const { basics, sections } = fromSchema(components.schemas, envs, initial, without);
  const fixed = [...basics, ...sections.flatMap(({ fields }) => fields)];
  const [env, preset] = ["env", "preset"].map((name) => basics.find(({ path }) => path === name));
  const [about, kwargsBox] = [h("p.notice"), h("div")];
  const chosenEnv = () => envs.find(({ id }) => id === env.value());
  let kwargs = [];

  function showKwargs() {
    const kept = (env.value() === initial.env && initial.env_kwargs) || {};
    kwargs = Object.entries(chosenEnv()?.kwargs ?? {}).map(([name, usual]) => {
      const kwarg = field(
        `env_kwargs.${name}`,
        typeof usual === "string" ? { type: "string" } : {},
        kept[name],
      );
      kwarg.hint(usual);
      return kwarg;
    });
    const section = { name: "Arguments", description: "Passed to the environment.", fields: kwargs };
    kwargsBox.replaceChildren(kwargs.length ? fold(section, Object.keys(kept).length > 0) : "");
  }

  function showDefaults() {
    const { name, description, ...chosen } = presets.find(({ name }) => name === preset.value()) ?? {};
    const hints = new Map(flatten({ ...BLANKS, ...chosen }));
    fixed.forEach(({ path, hint }) => hint(hints.get(path) ?? undefined));
    render(about, aboutEnv(chosenEnv()), h("span", description ?? ABOUT_DEFAULTS));
  }

  env.input.firstChild.remove(); // it cannot be blank
  env.input.addEventListener("change", showKwargs);
  [env, preset].forEach(({ input }) => input.addEventListener("change", showDefaults));
  showKwargs();
  showDefaults();

  const folds = sections.map((section) => fold(section, section.name === "stop" || section.name in initial));
  const fields = () => [...fixed, ...kwargs];
  return {
    basics: card(null, about, grid(basics)),
    folds: [folds, kwargsBox],
    fields,
    value: () => nest(fields()),
  };
}

function fromSchema(schemas, envs, initial, without) {
  const { env, env_kwargs, ...properties } = schemas.Spec.properties;
  const basics = [field("env", { ...env, enum: envs.map(({ id }) => id) }, initial.env)];
  const sections = [];
  for (const [name, schema] of Object.entries(properties).filter(([name]) => !without.includes(name))) {
    const section = schemas[schema.$ref?.split("/").pop()];
    const inner = ([key, schema]) => field(`${name}.${key}`, schema, initial[name]?.[key]);
    if (section) sections.push({ ...section, name, fields: Object.entries(section.properties).map(inner) });
    else basics.push(field(name, schema, initial[name]));
  }
  return { basics, sections };
}

function aboutEnv(env) {
  if (!env) return null;
  const solved = env.reward_threshold == null ? "" : `, solved at ${number(env.reward_threshold)}`;
  const waits = !env.available && " No live worker has it, so the job will wait for one.";
  const shape = `: ${env.observation_size} inputs, actions ${env.action_space}${solved}.`;
  return h("span", h("strong", env.id), shape, waits);
}

function grid(fields) {
  const elements = fields.map(({ element }) => element);
  return h("div.fields", elements);
}

const fold = ({ name, description, fields }, open) =>
  h("details.card", { open }, h("summary", h("h2", name), h("span.muted", prose(description))), grid(fields));

function nest(fields) {
  const spec = {};
  for (const { path, value } of fields.filter(({ value }) => value() !== undefined)) {
    const [name, key] = path.split(/\.(.*)/);
    spec[name] = key ? { ...spec[name], [key]: value() } : value();
  }
  return spec;
}
