// The code that a job brings. It is sent as soon as it is picked, and the request names it by its hash.

import { ApiError, get, ifDeleted, route, upload } from "../lib/api.js";
import { environmentsIn, toSend } from "../lib/bundle.js";
import { lacking } from "../lib/caller.js";
import { h, prose, render } from "../lib/dom.js";
import { bytes, count, shortHash } from "../lib/format.js";
import { action, failure } from "../lib/parts.js";

// The service's limit. It is checked here too, because the files are read into memory.
const MOST_BYTES = 100 * 2 ** 20;
const HELP =
  "To train on your own environment, send its Python files and data, a `.zip` or a folder. " +
  "A `requirements.txt` among them is installed.";

/** A field, as in lib/fields.js. `changed` gets a promise of the environments that new code seems to hold. */
export function codeForm(draft, initial, changed) {
  const [listing, fault] = [h("div.sent", { "aria-live": "polite" }), h("div.fault")];
  let sha256 = (draft.get("code") ?? initial) || undefined;
  let copies, trouble;
  let latest = 0;

  /** `obtain` gives the bundle, or null for none, and the copies of its files if they are at hand. */
  async function load(doing, obtain) {
    const turn = ++latest;
    render(listing, h("small", doing));
    render(fault);
    try {
      const { bundle, files, leftOut } = await obtain();
      if (turn !== latest) return [];
      [sha256, copies, trouble] = [bundle?.sha256, files, undefined];
      draft.set("code", sha256 ?? "");
      remove.hidden = !bundle;
      render(listing, bundle ? contents(bundle, leftOut) : !forbidden && h("small", prose(HELP)));
      return bundle ? await environmentsIn(bundle) : [];
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (turn !== latest) return [];
      // The form is held up, or a job would run on the earlier code as if it were the new.
      trouble = error.errors[0]?.message ?? error.message;
      remove.hidden = false;
      render(listing);
      return [];
    }
  }

  function replace(doing, obtain) {
    changed(load(doing, obtain));
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }

  async function stored() {
    if (!sha256) return {};
    const bundle = await get(route("code", sha256)).catch(ifDeleted);
    if (!bundle) throw new ApiError(404, "The service no longer has this code. Choose it again.");
    return { bundle };
  }

  function picker(label, attributes) {
    const onchange = () => {
      const picked = [...input.files];
      // Otherwise picking the same file after an edit would be no change.
      input.value = "";
      if (picked.length) replace("Sending…", () => send(picked));
    };
    const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [action(label, () => input.click()), input];
  }

  const forbidden = lacking("code", "send code");
  const pickers = [
    picker("Choose files", { multiple: true }),
    picker("Choose a folder", { webkitdirectory: true }),
  ];
  const remove = action("Remove", () => replace("", async () => ({})), { kind: "quiet" });
  remove.hidden = true;
  const element = h(
    "div.field.code",
    { role: "group", "aria-labelledby": "code-label" },
    h("strong", { id: "code-label" }, "Your own code"),
    h("div.row", forbidden ? h("span.muted", forbidden) : pickers, remove),
    listing,
    fault,
  );

  return {
    path: "code",
    label: "your code",
    schema: {},
    input: element.querySelector("button"),
    element,
    value: () => sha256,
    check: () => trouble,
    hint() {},
    blame: (faults) => render(fault, faults.map(failure)),
    /** Show the code that the form starts with. Gives the environments that it seems to hold. */
    restore: () => load("", stored),
    /** Call `ask`. The service frees a bundle that no job names, so it may have to be sent again first. */
    async resending(ask) {
      try {
        return await ask();
      } catch (error) {
        const blamed = copies && error.errors?.some(({ field }) => /^(base\.)?code$/.test(field));
        if (!blamed || (await get(route("code", sha256)).catch(ifDeleted))) throw error;
        await upload(route("code"), copies);
        return ask();
      }
    },
  };
}

async function send(picked) {
  const chosen = toSend(picked);
  const size = chosen.reduce((sum, [, file]) => sum + file.size, 0);
  if (size > MOST_BYTES) {
    throw new ApiError(413, `That is ${bytes(size)}, and the limit is ${bytes(MOST_BYTES)}.`);
  }
  const files = await Promise.all(chosen.map(copy));
  return { bundle: await upload(route("code"), files), files, leftOut: picked.length - chosen.length };
}

/** A browser refuses to read a picked file once it has been edited. */
async function copy([path, file]) {
  const content = await file.arrayBuffer().catch(() => {
    throw new ApiError(400, `${path} cannot be read. Choose it again.`);
  });
  return [path, new Blob([content])];
}

function contents({ sha256, size, files }, leftOut) {
  const row = ({ path, size }) => h("li", h("span.mono", path), h("small", bytes(size)));
  return [
    h(
      "small",
      h("code", { title: `SHA-256 ${sha256}` }, shortHash(sha256)),
      ` ${count(files.length, "file")}, ${bytes(size)} zipped.`,
      leftOut > 0 && ` ${count(leftOut, "file")} left out (hidden, cached or in a virtual environment).`,
      " After an edit, choose it again.",
    ),
    h("ul.files", { tabindex: 0, "aria-label": "Files sent" }, files.map(row)),
  ];
}
