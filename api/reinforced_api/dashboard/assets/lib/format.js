// Numbers, times and settings as text.

const NONE = "–";
const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? NONE : format(value));
};

export const whole = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent" });
const abridged = formatter({ notation: "compact", maximumSignificantDigits: 5 });
const significant = formatter({ maximumSignificantDigits: 4 });

/** An axis has no room for a row of zeros. */
export const tick = (value) =>
  value && Math.abs(value) < 1e-3 ? Number(value.toPrecision(3)).toExponential() : abridged(value);

export function number(value) {
  if (value && Math.abs(value) < 1e-4) return value.toExponential(1);
  return Math.abs(value) >= 1000 ? whole(value) : significant(value);
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 10) return `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  const total = Math.round(seconds);
  if (total < 60) return `${total} s`;
  if (total < 3600) return `${Math.floor(total / 60)} min ${total % 60} s`;
  return `${Math.floor(total / 3600)} h ${Math.floor(total / 60) % 60} min`;
}

export function ago(time) {
  const seconds = Math.floor((Date.now() - new Date(time)) / 1000);
  const minutes = Math.floor(seconds / 60);
  if (seconds < 10) return "just now";
  if (seconds < 60) return `${seconds - (seconds % 10)} s ago`;
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString("en", { dateStyle: "medium" });
}

export function bytes(size) {
  if (size < 1e3) return `${size} B`;
  return size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

export const shortHash = (sha256) => sha256.slice(0, 12);
export const count = (amount, noun) => `${whole(amount)} ${noun}${amount === 1 ? "" : "s"}`;
const json = (value) =>
  Array.isArray(value) ? `[${value.map(json).join(", ")}]` : JSON.stringify(value ?? null);
export const setting = (value) => (typeof value === "string" ? value : json(value));
/** A spec's value, by its path. */
export const specValue = (path, value) => (path === "code" && value ? shortHash(value) : setting(value));
export const shortPath = (path) => path.replace(/^hyperparameters\./, "");
