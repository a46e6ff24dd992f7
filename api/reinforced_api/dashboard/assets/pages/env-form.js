// Choosing an environment, and its arguments, which a worker may have to build it to find.

import { ApiError, inspect, untilBuilt } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { field, fold } from "../lib/fields.js";
import { number, setting } from "../lib/format.js";
import { action } from "../lib/parts.js";
import { flatten } from "../lib/spec.js";
import { codeForm } from "./code-form.js";

const MOST_UNSEARCHED = 30;
// Arrow keys pass over many environments, and only the one that they stop at should be built.
const CHOOSING_PAUSE = 200;
const TYPING_PAUSE = 600;
const MOST_SUGGESTED = 12;
const NAMED = { type: "string", description: "`module:Class`, or `module:Id` for an id that it registers." };

/** `properties` are those of the spec's schema, and `initial` is a request to start from. */
export function envForm(properties, envs, draft, initial) {
  const first = initial.code ? "CartPole-v1" : initial.env;
  const ids = [first, draft.get("env") ?? first, ...envs.map(({ id }) => id)];
  const listed = field("env", { ...properties.env, enum: ids }, draft, { initial: first, required: true });
  // With code, the environment is typed. The draft keeps both, for when the code is removed.
  const namedDraft = { get: () => draft.get("named env"), set: (_, text) => draft.set("named env", text) };
  const named = field("env", NAMED, namedDraft, { initial: initial.code ? initial.env : undefined });
  const code = codeForm(draft, initial.code, (loading) => (ready = adopt(loading)));
  const choice = () => (code.value() ? named : listed);
  const [element, suggestions] = [h("div.slot", choice().element), h("div.row.suggestions")];
  const given = new Map(flatten(initial));
  const [about, box, listeners] = [h("span"), h("div"), []];
  let [known, kwargs, ready, suggested] = [null, [], null, []];
  let latest = 0;
  let arriving;

  function offer(text) {
    const found = envs.filter(({ id }) => id.toLowerCase().includes(text.trim().toLowerCase()));
    const group = ({ module }) => (module ? "Your own" : "Gymnasium");
    const groups = Map.groupBy(
      found.toSorted((a, b) => !a.module - !b.module),
      group,
    );
    listed.offer([...groups].map(([label, members]) => [label, members.map(({ id }) => id)]));
    return found;
  }

  /** `loading` gives the environments that new code seems to hold. */
  async function adopt(loading) {
    latest++;
    const found = await (arriving = loading);
    if (loading !== arriving) return;
    // A name stays over an edit of the code, unless it was a suggestion that no longer holds.
    const stale = suggested.includes(named.value()) && !found.includes(named.value());
    if (stale || !named.value()) name(found.length === 1 ? found[0] : "");
    suggested = found;
    const offered = found.slice(0, MOST_SUGGESTED).map(suggestion);
    render(suggestions, found.length > 0 && h("small", "Found:"), offered);
    if (!element.contains(choice().element)) element.replaceChildren(choice().element);
    await choose(0);
  }

  function name(id) {
    named.input.value = id;
    namedDraft.set("env", id);
  }

  function suggestion(id) {
    const take = () => {
      name(id);
      named.input.dispatchEvent(new Event("input", { bubbles: true }));
    };
    return action(id, take, { kind: "link" });
  }

  async function choose(pause) {
    const turn = ++latest;
    const wanted = () => turn === latest;
    const [id, sha256] = [choice().value(), code.value()];
    if (code.check()) return show(null, "", []);
    if (!id) return show(null, "Name the environment in your code.", []);
    const recorded = !sha256 && envs.find((env) => env.id === id);
    // An environment of one's own may have been edited since it was listed.
    if (recorded && !recorded.module) return show(recorded, aboutEnv(recorded));
    show(null, [h("strong", id), ": a worker is building it…"], []);
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (!wanted()) return;
    try {
      const ask = () => inspect(id, sha256);
      const env = await code.resending(() => untilBuilt(ask, () => wanted() && element.isConnected));
      if (wanted()) show(env, aboutEnv(env));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      // The dry run gives the reason. Other arguments may cure it, so they can still be given.
      const whole = field("env_kwargs", properties.env_kwargs, draft, { initial: initial.env_kwargs });
      const unbuilt = `it cannot be built ${sha256 ? "as it is" : "with its default arguments"}`;
      const why = error.status === 422 ? unbuilt : error.message;
      if (wanted()) show(null, [h("strong", id), `: ${why}.`], [whole]);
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

  if (envs.length > MOST_UNSEARCHED) listed.input.before(searchBox(envs.length, offer));
  offer("");
  named.input.after(suggestions);
  // Code that is on its way decides what the name stands for.
  const chooseAfter = (pause) => () => (ready = arriving.then(() => choose(pause)));
  listed.input.addEventListener("input", chooseAfter(CHOOSING_PAUSE));
  named.input.addEventListener("input", chooseAfter(TYPING_PAUSE));
  ready = adopt(code.restore());

  return {
    code,
    choice,
    element,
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
