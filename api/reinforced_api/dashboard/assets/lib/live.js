// Keeping a page up to date.

import { ApiError } from "./api.js";
import { announce } from "./shell.js";

/**
 * Run `refresh` now, and again every so often until it returns true or the user leaves.
 * A first failure is the page's. Later ones are outages: the page keeps what it has, and says so.
 */
export async function live(signal, milliseconds, refresh) {
  if (!(await refresh())) repeat(signal, milliseconds, refresh);
}

async function repeat(signal, milliseconds, refresh) {
  let failing = false;
  let heard = new Date();
  for (let done = false; !done;) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (signal.aborted) return;
    if (document.hidden) continue;
    try {
      done = await refresh();
      if (failing) announce();
      [failing, heard] = [false, new Date()];
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      done = error.status >= 400 && error.status < 500;
      failing = true;
      const stale = `${error.message}. This page is as it was at ${heard.toLocaleTimeString()}.`;
      if (!signal.aborted) announce(done ? stale : `${stale} Trying again…`);
    }
  }
}
