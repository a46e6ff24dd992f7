// Calls to the service. The token travels as a header, which no other site can make a browser send.

const TOKEN = "reinforced.token";
// A service that hangs is an outage too.
const PATIENCE = 30_000;
const STILL_BUILDING = "urn:reinforced:still-building";

export class ApiError extends Error {
  constructor(status, detail, errors = [], type) {
    super(detail);
    this.status = status;
    this.errors = errors;
    this.type = type;
  }
}

export const signedIn = () => localStorage.getItem(TOKEN) !== null;

/** The token is tried first, so that a bad link cannot replace a good token. */
export async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) throw new ApiError(401, "A token is printable ASCII.");
  await send("v1/presets", "json", { token });
  localStorage.setItem(TOKEN, token);
}

export function signOut() {
  localStorage.removeItem(TOKEN);
  dispatchEvent(new Event("signout"));
}

/** Signing out reaches other tabs, and the pages that the browser keeps whole for its Back button. */
export function onSignOut(listener) {
  addEventListener("signout", listener);
  addEventListener("storage", () => signedIn() || listener());
  addEventListener("pageshow", ({ persisted }) => persisted && !signedIn() && listener());
}

/** `as` is how to read the answer: "json", "text" or "blob". */
async function send(url, as, { token, headers, ...options } = {}) {
  const authorization = `Bearer ${token ?? localStorage.getItem(TOKEN)}`;
  const response = await fetch(url, { ...options, headers: { ...headers, authorization } }).catch(outage);
  if (response.ok) return response[as]().catch(outage);
  if (response.status === 401 && !token && signedIn()) signOut();
  const { detail = `Error ${response.status}`, errors, type } = await response.json().catch(() => ({}));
  throw new ApiError(response.status, detail, errors, type);
}

function outage() {
  throw new ApiError(0, "The service does not answer");
}

/** route("jobs", id, "cancel"). An id stays one segment, whatever it holds. */
export const route = (...parts) => ["v1", ...parts.map(encodeURIComponent)].join("/");

/** A query string of the values that are filled in. A list repeats its name. */
export function query(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((item) => [name, item]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

export const get = (url, values = {}) =>
  send(url + query(values), "json", { signal: AbortSignal.timeout(PATIENCE) });
// The service holds this one for longer than PATIENCE while a worker builds the environment.
export const inspect = (env, code) => send(route("envs", "inspection") + query({ env, code }), "json");
export const getText = (url, values = {}) => send(url + query(values), "text");
// A browser would keep a 410 for good, though a lost replay can be rendered again.
export const getBlob = (url) => send(url, "blob", { cache: "no-cache" });
const sendJson = (method) => (url, request, headers) =>
  send(url, "json", {
    method,
    body: JSON.stringify(request),
    headers: { ...headers, "content-type": "application/json" },
  });
export const post = sendJson("POST");
export const patch = sendJson("PATCH");
export const remove = (url) => send(url, "text", { method: "DELETE" });

/** `files` are [path, blob] pairs. */
export function upload(url, files) {
  const body = new FormData();
  for (const [path, blob] of files) body.append("file", blob, path);
  return send(url, "json", { method: "POST", body });
}

/** Call `ask` again for as long as a worker is still building, and the answer is `wanted()`. */
export async function untilBuilt(ask, wanted) {
  for (;;) {
    try {
      return await ask();
    } catch (error) {
      if (error.type !== STILL_BUILDING || !wanted()) throw error;
    }
  }
}

/** For `catch`: null in place of something that has been deleted. */
export function ifDeleted(error) {
  if (error.status !== 404) throw error;
  return null;
}

/** A function that submits. Sending the same document twice, as after a lost answer, makes one job. */
export function submitter(url) {
  let key, previous;
  return (request) => {
    const body = JSON.stringify(request);
    if (body !== previous) [key, previous] = [crypto.getRandomValues(new Uint32Array(4)).join("-"), body];
    return post(url, request, { "idempotency-key": key });
  };
}

/** A plain link cannot carry the token, so the file is fetched and then handed to the browser. */
export async function download(url) {
  const href = URL.createObjectURL(await getBlob(url));
  Object.assign(document.createElement("a"), { href, download: url.split("/").pop() }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
