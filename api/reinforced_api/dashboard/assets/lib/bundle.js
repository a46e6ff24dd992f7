// Bundles of code: which picked files are sent, and which environments they seem to hold.

import { getText, route } from "./api.js";

// The service opens the whole bundle for each file that is read.
const MOST_READ = 24;
const CLUTTER = /(^|\/)(\.|__pycache__\/|runs\/[0-9a-f]{16}\/)/;
const VIRTUAL_ENVIRONMENT = /^(.+\/)(pyvenv\.cfg$|conda-meta\/)/;
const REGISTRATION = /^[^#\n]*?\bregister\(((?:[^()]|\([^()]*\))*)/gm;
const CLASS = /^class\s+(\w+)\s*\(([^)]*)\)/gm;

/** The [path, file] pairs to send. A folder is laid out as the command line lays it out. */
export function toSend(files) {
  if (!files[0].webkitRelativePath) return files.map((file) => [file.name, file]);
  const [folder] = files[0].webkitRelativePath.split("/");
  const all = files.map((file) => [file.webkitRelativePath.slice(folder.length + 1), file]);
  const virtual = [...new Set(all.flatMap(([path]) => path.match(VIRTUAL_ENVIRONMENT)?.[1] ?? []))];
  const kept = all.filter(([path]) => !CLUTTER.test(path) && !virtual.some((top) => path.startsWith(top)));
  // A package goes with its name, by which its modules may import each other.
  const isPackage = kept.some(([path]) => path === "__init__.py");
  return isPackage ? kept.map(([path, file]) => [`${folder}/${path}`, file]) : kept;
}

/** `module:Id` for each `register` call, and `module:Class` for each environment that none of them names. */
export async function environmentsIn({ sha256, files }) {
  const paths = files.map(({ path }) => path);
  const depth = (path) => path.split("/").length;
  const sources = paths.filter((path) => path.endsWith(".py")).sort((a, b) => depth(a) - depth(b));
  const [calls, classes] = [[], []];
  for (const path of sources.slice(0, MOST_READ)) {
    const module = moduleName(path, paths);
    if (!module) continue;
    const text = await getText(route("code", sha256, "file"), { path });
    for (const [, given] of text.matchAll(REGISTRATION)) {
      const [, id] = given.match(/(?:^|\bid\s*=)\s*["']([\w./-]+)["']/) ?? [];
      if (id) calls.push({ env: `${module}:${id}`, words: given.replace(id, "").split(/\W+/) });
    }
    const known = new Set();
    for (const [, name, bases] of text.matchAll(CLASS)) {
      if (!bases.split(/\W+/).some((base) => base.endsWith("Env") || known.has(base))) continue;
      known.add(name);
      if (!name.startsWith("_")) classes.push({ env: `${module}:${name}`, name });
    }
  }
  const unregistered = classes.filter(({ name }) => !calls.some(({ words }) => words.includes(name)));
  return [...new Set([...calls, ...unregistered].map(({ env }) => env))];
}

/** A worker also looks for modules inside a lone top folder, and inside `src`. */
function moduleName(path, paths) {
  const top = `${path.split("/")[0]}/`;
  const wrapped = paths.every((other) => other.startsWith(top)) && !paths.includes(`${top}__init__.py`);
  return path
    .slice(wrapped ? top.length : 0)
    .replace(/^src\//, "")
    .replace(/(^|\/)__init__\.py$|\.py$/, "")
    .replaceAll("/", ".");
}
