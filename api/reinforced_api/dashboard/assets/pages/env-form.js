// Choosing an environment, and its arguments, which a worker may have to build it to find.

import { ApiError, get, route } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { field, fold } from "../lib/fields.js";
import { number, setting } from "../lib/format.js";
import { flatten } from "../lib/spec.js";

const MOST_UNSEARCHED = 30;
// Arrow keys pass over many environments, and only the one that they stop at should be built.
const CHOOSING_PAUSE = 200;

/** `properties` are those of the spec's schema, and `initial` is a request to start from. */
export function envForm(properties, envs, draft, initial) {
  const ids = [initial.env, draft.get("env") ?? initial.env, ...envs.map(({ id }) => id)];
  const choice = field("env", { ...properties.env, enum: ids }, draft, {
    initial: initial.env,
    required: true,
  });
  const given = new Map(flatten(initial));
  const [about, box, listeners] = [h("span"), h("div"), []];
  let [known, kwargs, ready] = [null, [], null];

  function offer(text) {
    const found = envs.filter(({ id }) => id.toLowerCase().includes(text.trim().toLowerCase()));
    const group = ({ module }) => (module ? "Your own" : "Gymnasium");
    const groups = Map.groupBy(
      found.toSorted((a, b) => !a.module - !b.module),
      group,
    );
    choice.offer([...groups].map(([label, members]) => [label, members.map(({ id }) => id)]));
    return found;
  }

  async function choose(pause) {
    const id = choice.value();
    const listed = envs.find((env) => env.id === id);
    // An environment of one's own may have been edited since it was listed.
    if (listed && !listed.module) return show(listed, aboutEnv(listed));
    show(null, [h("strong", id), ": a worker is building it…"], []);
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (id !== choice.value()) return;
    try {
      const env = await get(route("envs", "inspection"), { env: id });
      if (id === choice.value()) show(env, aboutEnv(env));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      // The dry run gives the reason. Other arguments may cure it, so they can still be given.
      const whole = field("env_kwargs", properties.env_kwargs, draft, { initial: initial.env_kwargs });
      const why = error.status === 422 ? "it cannot be built with its default arguments" : error.message;
      if (id === choice.value()) show(null, [h("strong", id), `: ${why}.`], [whole]);
    }
  }

  function show(env, text, fields = Object.entries(env.kwargs).map(argument)) {
    [known, kwargs] = [env, fields];
    render(about, text);
    box.replaceChildren(
      fields.length ? fold({ name: "Arguments", description: "Passed to the environment.", fields }) : "",
    );
    listeners.forEach((listener) => listener());
  }

  function argument([name, usual]) {
    const path = `env_kwargs.${name}`;
    return field(path, schemaLike(usual), draft, { initial: given.get(path) });
  }

  if (envs.length > MOST_UNSEARCHED) choice.input.before(searchBox(envs.length, offer));
  offer("");
  choice.input.addEventListener("input", () => (ready = choose(CHOOSING_PAUSE)));
  ready = choose(0);

  return {
    choice,
    about,
    box,
    kwargs: () => kwargs,
    defaults: () => known?.kwargs,
    /** Call `listener` whenever the arguments' fields are replaced. */
    watch: (listener) => listeners.push(listener),
    /** Until then the arguments have no fields, and a request would lack them. */
    async ready() {
      for (let awaited; awaited !== ready;) await (awaited = ready);
    },
  };
}

/** It narrows the choices, and is no part of the request. */
function searchBox(total, offer) {
  const note = h("small", { "aria-live": "polite" });
  const input = h("input", {
    type: "search",
    placeholder: `Search ${total} environments`,
    "aria-label": "Search the environments",
    oninput(event) {
      event.stopPropagation();
      const found = offer(input.value);
      render(note, input.value && `${found.length} of ${total} match`);
    },
    onkeydown: (event) => event.key === "Enter" && event.preventDefault(),
  });
  return h("div.search", input, note);
}

/** An environment's arguments have no schema, only defaults. */
function schemaLike(value) {
  if (value === null) return {};
  if (Array.isArray(value)) {
    const type = typeof value[0];
    return type === "number" || type === "string" ? { type: "array", items: { type } } : {};
  }
  const description = typeof value === "object" ? `By default \`${setting(value)}\`.` : undefined;
  return { type: typeof value, description };
}

function aboutEnv(env) {
  const solved = env.reward_threshold == null ? "" : `, solved at ${number(env.reward_threshold)}`;
  return [
    [h("strong", env.id), `: ${env.observation_size} inputs, actions ${env.action_space}${solved}.`],
    env.action_mask && " It publishes an action mask.",
    env.observation_keys.length > 0 && ` Observation keys: ${env.observation_keys.join(", ")}.`,
    env.unreadable.length > 0 && ` No policy can read ${env.unreadable.join(", ")}.`,
    !env.available && " No live worker has it, so the job will wait for one.",
  ];
}
