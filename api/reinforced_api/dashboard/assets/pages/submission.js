// A form that shows what would run as it is filled in, by dry runs, and then submits it.

import { ApiError, post, route, submitter, untilBuilt } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { action, card, failure } from "../lib/parts.js";

const TYPING_PAUSE = 300;
const SLOW = 400;

/**
 * `kind` is "jobs" or "sweeps". `describe(plan, request)` gives a dry run's `summary` and `details`,
 * and what the `spec` form's blank fields stand for: the `resolved` spec, less the `varied` paths.
 * `label()` names the button.
 */
export function submissionForm({ kind, label, draft, spec, fields, request, describe }, ...content) {
  const submit = submitter(route(kind));
  const [status, plan] = [h("p", { role: "status" }), h("div.stack.plan")];
  const button = h("button.primary", label());
  let timer;
  let latest = 0;

  function checkedRequest() {
    const faults = fields().map((field) => ({ field: field.path, message: field.check() }));
    const unreadable = faults.filter(({ message }) => message);
    if (unreadable.length) throw new ApiError(422, "A value cannot be read", unreadable);
    return request();
  }

  const patiently = (ask, wanted) =>
    spec.resending(() => untilBuilt(ask, () => form.isConnected && wanted()));

  async function preview() {
    const turn = ++latest;
    // A worker builds an environment of one's own for each dry run, which can take seconds.
    const slow = setTimeout(() => turn === latest && render(status, h("span.muted", "Checking…")), SLOW);
    try {
      await spec.ready();
      if (turn !== latest) return;
      const asked = checkedRequest();
      const dryRun = () => post(route(kind, "dry-run"), asked);
      const answer = await patiently(dryRun, () => turn === latest);
      if (turn === latest) accept(describe(answer, asked));
    } catch (error) {
      if (turn === latest) refuse(error);
    } finally {
      clearTimeout(slow);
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
    const text = [...pointer, ...unplaced.map(sentence)].join(" ");
    spec.hint();
    render(status, h("span.fault", text || error.message));
    const traced = unplaced.filter(({ traceback }) => traceback).map((fault) => h("div", failure(fault)));
    render(plan, h("p.muted", "This is shown once the service accepts the form."), traced);
    return guilty;
  }

  function oninput() {
    render(button, label());
    latest++;
    clearTimeout(timer);
    timer = setTimeout(preview, TYPING_PAUSE);
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    const turn = ++latest;
    clearTimeout(timer);
    try {
      await spec.ready();
      const asked = checkedRequest();
      const send = () => submit(asked);
      const { id } = await patiently(send, () => turn === latest);
      draft.discard();
      location.hash = `#/${kind}/${id}`;
    } catch (error) {
      goTo(refuse(error));
    } finally {
      button.ariaBusy = null;
    }
  }

  const reset = () => {
    draft.discard();
    location.reload();
  };
  const footer = h("div.submit", button, status, action("Reset", reset, { kind: "quiet" }));
  const form = h("form.stack", { oninput, onsubmit }, content, card("What will run", plan), footer);
  preview();
  return form;
}

const sentence = ({ field, message }) => (field ? `${field}: ${message}` : message);

/** Put each objection beside its field. */
function blame(fields, faults) {
  const concerns = ({ field }, { path }) => `${field.replace(/^base\./, "")}.`.startsWith(`${path}.`);
  const about = (field) => faults.filter((fault) => concerns(fault, field));
  fields.forEach((field) => field.blame(about(field)));
  return {
    guilty: fields.filter((field) => about(field).length),
    unplaced: faults.filter((fault) => !fields.some((field) => concerns(fault, field))),
  };
}

function goTo(fields) {
  fields.forEach(({ input }) => input.closest("details")?.setAttribute("open", ""));
  fields[0]?.input.focus({ preventScroll: true });
  fields[0]?.element.scrollIntoView({ block: "center" });
}
