// Calls to the service. The token travels as a header, which no other site can make a browser send.

const TOKEN = "reinforced.token";

export class ApiError extends Error {
  constructor(status, detail, errors = []) {
    super(detail);
    this.status = status;
    this.errors = errors;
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

/** `as` is how to read the answer: "json", "text" or "blob". */
async function send(url, as, { token, headers, ...options } = {}) {
  const authorization = `Bearer ${token ?? localStorage.getItem(TOKEN)}`;
  const response = await fetch(url, { ...options, headers: { ...headers, authorization } }).catch(outage);
  if (response.ok) return response[as]().catch(outage);
  if (response.status === 401 && !token && signedIn()) signOut();
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem.detail ?? `Error ${response.status}`, problem.errors);
}

function outage() {
  throw new ApiError(0, "The service does not answer");
}

/** route("jobs", id, "cancel"). An id stays one segment, whatever it holds. */
export const route = (...parts) => ["v1", ...parts.map(encodeURIComponent)].join("/");

/** A query string of the values that are filled in. */
export function query(values) {
  const text = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

export const get = (url, values = {}) => send(url + query(values), "json");
export const getText = (url) => send(url, "text");
export const getBlob = (url) => send(url, "blob");
export const post = (url) => send(url, "json", { method: "POST" });
export const remove = (url) => send(url, "text", { method: "DELETE" });

/** A function that submits. Sending the same document twice, as after a lost answer, makes one job. */
export function submitter(url) {
  let key, previous;
  return (request) => {
    const body = JSON.stringify(request);
    if (body !== previous) [key, previous] = [crypto.getRandomValues(new Uint32Array(4)).join("-"), body];
    const headers = { "content-type": "application/json", "idempotency-key": key };
    return send(url, "json", { method: "POST", headers, body });
  };
}

/** A plain link cannot carry the token, so the file is fetched and then handed to the browser. */
export async function download(url) {
  const href = URL.createObjectURL(await getBlob(url));
  Object.assign(document.createElement("a"), { href, download: url.split("/").pop() }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
