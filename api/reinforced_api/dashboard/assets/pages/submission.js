// A form that shows what would run as it is filled in, by dry runs, and then submits it.

import { ApiError, post, route, submitter } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { action, card } from "../lib/parts.js";

const TYPING_PAUSE = 300;

/**
 * `kind` is "jobs" or "sweeps". `describe(plan, request)` gives a dry run's `summary` and `details`,
 * and what the `spec` form's blank fields stand for: the `resolved` spec, less the `varied` paths.
 */
export async function submissionForm({ kind, label, draft, spec, fields, request, describe }, ...content) {
  const submit = submitter(route(kind));
  const [status, plan] = [h("p", { role: "status" }), h("div.stack.plan")];
  let timer;
  let latest = 0;

  function checkedRequest() {
    const faults = fields().map((field) => ({ field: field.path, message: field.check() }));
    const unreadable = faults.filter(({ message }) => message);
    if (unreadable.length) throw new ApiError(422, "A value cannot be read", unreadable);
    return request();
  }

  async function preview() {
    const turn = ++latest;
    try {
      const asked = checkedRequest();
      const answer = await post(route(kind, "dry-run"), asked);
      if (turn === latest) accept(describe(answer, asked));
    } catch (error) {
      if (turn === latest) refuse(error);
    }
  }

  function accept({ summary, details, resolved, varied }) {
    blame(fields(), []);
    spec.hint(resolved, varied);
    render(status, summary);
    render(plan, details);
  }

  function refuse(error) {
    if (!(error instanceof ApiError)) throw error;
    const { guilty, unplaced } = blame(fields(), error.errors);
    const pointer = guilty.length ? [`Check ${guilty.map(({ label }) => label).join(", ")}.`] : [];
    const text = [...pointer, ...unplaced.map(({ message }) => message)].join(" ");
    spec.hint();
    render(status, h("span.fault", text || error.message));
    render(plan, h("p.muted", "This is shown once the service accepts the form."));
    return guilty;
  }

  function oninput() {
    latest++;
    clearTimeout(timer);
    timer = setTimeout(preview, TYPING_PAUSE);
  }

  async function onsubmit(event) {
    event.preventDefault();
    latest++;
    clearTimeout(timer);
    try {
      const { id } = await submit(checkedRequest());
      draft.discard();
      location.hash = `#/${kind}/${id}`;
    } catch (error) {
      goTo(refuse(error));
    }
  }

  const reset = () => {
    draft.discard();
    location.reload();
  };
  const footer = h(
    "div.submit",
    h("button.primary", label),
    status,
    action("Reset", reset, { kind: "quiet" }),
  );
  await preview();
  return h("form.stack", { oninput, onsubmit }, content, card("What will run", plan), footer);
}

/** Put each objection beside its field. */
function blame(fields, faults) {
  const concerns = ({ field }, { path }) => `${field.replace(/^base\./, "")}.`.startsWith(`${path}.`);
  const about = (field) => faults.find((fault) => concerns(fault, field));
  fields.forEach((field) => field.blame(about(field)?.message));
  return {
    guilty: fields.filter(about),
    unplaced: faults.filter((fault) => !fields.some((field) => concerns(fault, field))),
  };
}

function goTo(fields) {
  fields.forEach(({ input }) => input.closest("details")?.setAttribute("open", ""));
  fields[0]?.input.focus({ preventScroll: true });
  fields[0]?.element.scrollIntoView({ block: "center" });
}
