// The code that a job brought: its files, and the text of one of them.

import { ApiError, download, get, getBlob, query, route } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { bytes, count, shortHash } from "../lib/format.js";
import { action, card } from "../lib/parts.js";

/** It fills itself in, so that the rest of the page does not depend on the bundle. */
export function codeCard({ code, env }) {
  const [about, list, viewer] = [h("span.muted"), h("ul.files"), h("div.viewer")];
  let chosen;

  async function view(file) {
    chosen = file;
    for (const button of list.querySelectorAll("button")) {
      button.ariaCurrent = button.name === file.path ? "true" : null;
    }
    const url = route("code", code, "file") + query({ path: file.path });
    const content = await getBlob(url).then((blob) => text(file, blob), excuse);
    if (chosen === file) viewer.replaceChildren(h("div", content));
  }

  function show({ files, size }) {
    const open = (file) => action(file.path, () => view(file), { kind: "link" });
    const rows = files.map((file) => h("li", open(file), h("small", bytes(file.size))));
    render(about, `${count(files.length, "file")}, ${bytes(size)} zipped`);
    render(list, rows);
    const module = `/${env.split(":")[0].replaceAll(".", "/")}`;
    const holdsEnv = ({ path }) => [".py", "/__init__.py"].some((end) => `/${path}`.endsWith(module + end));
    return view(files.find(holdsEnv) ?? files[0]);
  }

  get(route("code", code)).then(show, (error) => render(about, excuse(error)));
  const hash = h("code", { title: `SHA-256 ${code}` }, shortHash(code));
  const zip = action("code.zip", () => download(route("code", code, "code.zip")), { kind: "link" });
  return card(null, h("div.toolbar", h("h2", "Code"), hash, about, zip), h("div.browser", list, viewer));
}

async function text({ path, size }, blob) {
  const content = await blob.text();
  if (content.includes("\0")) return h("p.placeholder", `${path} is not text. It is in code.zip.`);
  if (!content) return h("p.placeholder", `${path} is empty.`);
  return [
    h("pre", { tabindex: 0, role: "region", "aria-label": path }, content),
    blob.size < size && h("p.caption", `The first ${bytes(blob.size)}. The rest is in code.zip.`),
  ];
}

function excuse(error) {
  if (!(error instanceof ApiError)) throw error;
  return h("span.fault", error.message);
}
