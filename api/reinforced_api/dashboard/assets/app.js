// The dashboard's entry point: the address after # chooses a page.

import { ApiError, onSignOut, signedIn, signIn, signOut } from "./lib/api.js";
import { caller, identify } from "./lib/caller.js";
import { h, render } from "./lib/dom.js";
import { discardDrafts } from "./lib/draft.js";
import { empty } from "./lib/parts.js";
import { announce, main, markSection, mountShell } from "./lib/shell.js";
import { comparePage } from "./pages/compare.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { newJobPage, newSweepPage } from "./pages/new.js";
import { signInPage } from "./pages/sign-in.js";
import { sweepPage } from "./pages/sweep.js";
import { sweepsPage } from "./pages/sweeps.js";
import { workersPage } from "./pages/workers.js";

// A page is an async function from { id, params, signal } to its elements. The signal fires on leaving it.
const ROUTES = [
  [/^(?:\/|\/jobs)?$/, "Jobs", jobsPage],
  [/^\/jobs\/new$/, "Jobs", newJobPage],
  [/^\/jobs\/compare$/, "Jobs", comparePage],
  [/^\/jobs\/([\w-]+)$/, "Jobs", jobPage],
  [/^\/sweeps$/, "Sweeps", sweepsPage],
  [/^\/sweeps\/new$/, "Sweeps", newSweepPage],
  [/^\/sweeps\/([\w-]+)$/, "Sweeps", sweepPage],
  [/^\/workers$/, "Workers", workersPage],
  [/^/, null, () => Promise.reject(new ApiError(404, "The dashboard has no such page."))],
];

const signOutButton = h("button.quiet", { onclick: signOut }, "Sign out");
const who = h("span.caller");
let visit = new AbortController();

async function navigate() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  announce();
  await useSignInLink();
  if (!signedIn()) discardDrafts();
  const [path, search] = location.hash.slice(1).split("?");
  const [pattern, section, page] = ROUTES.find(([pattern]) => pattern.test(path));
  const request = { id: path.match(pattern)[1], params: new URLSearchParams(search), signal };
  const open = () => identify().then(() => page(request));
  const content = signedIn() ? await open().catch(failure) : signInPage(navigate);
  if (!signal.aborted) present(content, section);
}

function present(content, section) {
  const { id: focused } = document.activeElement;
  const arriving = !main.hasChildNodes();
  main.replaceChildren(h("div.stack", content));
  signOutButton.hidden = !signedIn();
  render(who, signedIn() && caller && callerName());
  markSection(signedIn() && section);
  document.title = `${main.querySelector("h1, h2").firstChild.textContent} · reinforced`;
  scrollTo(0, 0);
  // A filter keeps the focus. Otherwise the keyboard starts again at the top of the new page.
  const target = (focused && document.getElementById(focused)) || main.querySelector("[autofocus]");
  if (target || !arriving) (target ?? main).focus({ preventScroll: true });
}

const callerName = () =>
  h("span", { title: `Signed in as ${caller.name}, who may: ${caller.rights.join(", ")}` }, caller.name);

/** `reinforced serve` prints /#token=…. The token leaves the address bar before it is used. */
async function useSignInLink() {
  const [, token] = location.hash.match(/^#token=(.*)/) ?? [];
  if (token === undefined) return;
  history.replaceState(null, "", "#/jobs");
  try {
    await signIn(decodeURIComponent(token));
  } catch (error) {
    announce(
      `That sign-in link did not work: ${error.status === 401 ? "its token is wrong" : error.message}`,
    );
  }
}

function failure(error) {
  if (!(error instanceof ApiError)) reportError(error);
  const missing = error.status === 404;
  return empty(
    missing ? "Not found" : "This page could not be loaded",
    h("p", error.message),
    missing ? h("a.button", { href: "#/jobs" }, "All jobs") : h("button", { onclick: navigate }, "Try again"),
  );
}

mountShell("", who, signOutButton);
addEventListener("hashchange", navigate);
onSignOut(navigate);
navigate();
