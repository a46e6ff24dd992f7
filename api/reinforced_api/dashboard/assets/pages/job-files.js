import { download, get, getBlob, post, route } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { action, card } from "../lib/parts.js";
import { finished } from "../lib/work.js";

const REPLAY = "replay.gif";

/** The replay and the downloads. `update` says whether there is nothing more to wait for. */
export function jobFiles(signal) {
  const element = h("div.stack.side");
  let image;
  signal.addEventListener("abort", () => URL.revokeObjectURL(image));

  async function update(job) {
    const artifacts = finished(job) ? (await get(route("jobs", job.id, "artifacts"))).items : [];
    if (artifacts.length && !job.replay) job = await post(route("jobs", job.id, "replay"));
    if (!image && artifacts.some(({ name }) => name === REPLAY)) {
      image = URL.createObjectURL(await getBlob(route("jobs", job.id, "artifacts", REPLAY)));
    }
    const replay = image
      ? h("img.replay", { src: image, alt: `The trained policy playing ${job.spec.env}` })
      : h("p.replay.placeholder", whyNoReplay(job));
    render(element, card("Replay", replay), card("Downloads", downloads(job, artifacts)));
    return Boolean(image) || !artifacts.length || job.replay === "failed";
  }

  return { element, update };
}

function whyNoReplay(job) {
  if (job.replay === "failed") return `It could not be rendered: ${job.replay_error}`;
  if (job.replay === "queued") return "A worker will render it when no training waits.";
  if (job.replay) return "Rendering…";
  return finished(job) ? "This job left no policy." : "It appears when training ends.";
}

function downloads({ id }, artifacts) {
  const file = (name, url, note, title) => {
    const button = action(name, () => download(url), { kind: "link" });
    return h("li", button, h("small", { title }, note));
  };
  return h(
    "ul.files",
    artifacts.map(({ name, size, sha256 }) =>
      file(name, route("jobs", id, "artifacts", name), bytes(size), `SHA-256 ${sha256}`),
    ),
    file("episodes.csv", route("jobs", id, "episodes.csv"), "reward history"),
  );
}
