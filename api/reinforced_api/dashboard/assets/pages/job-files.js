import { download, get, getBlob, post, route } from "../lib/api.js";
import { can, lacking } from "../lib/caller.js";
import { h, render } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { live } from "../lib/live.js";
import { action, card } from "../lib/parts.js";
import { finished } from "../lib/work.js";

const REPLAY = "replay.gif";

/** The job is read first, so that the files of a finished one are its last. */
export async function jobWithFiles(id) {
  const job = await get(route("jobs", id));
  return [job, (await get(route("jobs", id, "artifacts"))).items];
}

/** The replay and the downloads. `update` says whether there is nothing more to wait for. */
export function jobFiles(signal) {
  const element = h("div.stack.side");
  let image, lost;
  signal.addEventListener("abort", () => URL.revokeObjectURL(image));

  async function update(job, artifacts) {
    const unasked = finished(job) && artifacts.length > 0 && !job.replay;
    if (unasked && can("train")) job = await post(route("jobs", job.id, "replay"));
    if (!image && !lost && job.replay === "succeeded") await fetchImage(job);
    render(element, card("Replay", replay(job, artifacts)), card("Downloads", downloads(job, artifacts)));
    return Boolean(image || lost) || !artifacts.length || !job.replay || job.replay === "failed";
  }

  async function fetchImage({ id }) {
    try {
      image = URL.createObjectURL(await getBlob(route("jobs", id, "artifacts", REPLAY)));
    } catch (error) {
      if (error.status !== 410) throw error;
      lost = "The stored replay is missing or damaged.";
    }
  }

  function replay(job, artifacts) {
    if (image) return h("img.replay", { src: image, alt: `The trained policy playing ${job.spec.env}` });
    const retry = (lost || job.replay === "failed") && can("train");
    const button = retry && action("Try again", () => renderAgain(job));
    return h("div.replay.placeholder", h("p", lost ?? whyNoReplay(job, artifacts)), button);
  }

  async function renderAgain({ id }) {
    await post(route("jobs", id, "replay"));
    lost = undefined;
    await live(signal, 700, async () => update(...(await jobWithFiles(id))));
  }

  return { element, update };
}

function whyNoReplay(job, artifacts) {
  if (job.replay === "failed") return [h("strong", "It could not be rendered. "), job.replay_error];
  if (job.replay === "queued") return "A worker will render it when no training waits.";
  if (job.replay) return "Rendering…";
  if (finished(job) && !artifacts.length) return "This job left no policy.";
  return lacking("train", "ask for a replay") || "It appears when the job ends.";
}

function downloads(job, artifacts) {
  const { id, spec } = job;
  const file = (name, url, note, title) => {
    const button = action(name, () => download(url), { kind: "link" });
    return h("li", button, h("small", { title }, note));
  };
  const list = h(
    "ul.files",
    artifacts.map(({ name, size, sha256 }) =>
      file(name, route("jobs", id, "artifacts", name), bytes(size), `SHA-256 ${sha256}`),
    ),
    !spec.evaluate_only && file("episodes.csv", route("jobs", id, "episodes.csv"), "reward history"),
  );
  const changing = !finished(job) && artifacts.length > 0 && !spec.evaluate_only;
  return [list, changing && h("p.caption", "The best policy so far, replaced every few seconds.")];
}
