// Who is signed in, and what their token may do. The service enforces it; this only spares them a refusal.

import { get, query, route } from "./api.js";
import { h } from "./dom.js";
import { unavailable } from "./parts.js";

const DEFAULT_OWNER = "default";

export let caller;

/** Asked for each page, because another tab may have signed in with another token. */
export async function identify() {
  caller = await get(route("me"));
}

export const can = (right) => caller.rights.includes(right);
export const lacking = (right, deed) =>
  !can(right) && `This token cannot ${deed}, because it lacks the right “${right}”.`;

export const whyNotSubmit = (code) =>
  lacking("train", "start jobs") || (code && lacking("code", "run a job's code"));

/** Why a job or a sweep may not be cancelled, deleted or edited, or false if it may. */
export function whyNotChange({ owner }) {
  if (can("admin")) return false;
  if (!can("train")) return lacking("train", "start or change jobs");
  return owner !== caller.name && `It belongs to ${owner}, and only they or an admin may change it.`;
}

/** A link to a form, which would run `code` if that is given. */
export function formLink(text, href, { primary, code } = {}) {
  const reason = whyNotSubmit(code);
  if (reason) return unavailable(text, reason);
  return h(primary ? "a.button.primary" : "a.button", { href }, text);
}

/** Where nobody has a named token, owners say nothing. `kind` is "jobs" or "sweeps". */
export const ownerLink = (kind, { owner }) =>
  (owner !== DEFAULT_OWNER || caller.name !== DEFAULT_OWNER) &&
  h("span.owner", "by ", h("a", { href: `#/${kind}${query({ owner })}` }, owner));

/** `choose` gets the owner to list, or null for everyone. */
export function ownerFilter(owner, choose) {
  const mine = owner === caller.name;
  const onchange = (event) => {
    event.stopPropagation();
    choose(event.target.checked ? caller.name : null);
  };
  return [
    h("label.row", h("input", { type: "checkbox", id: "filter-mine", checked: mine, onchange }), "Mine"),
    owner && !mine && h("span.tag", `by ${owner}`),
  ];
}
