// The API's reference, drawn from /openapi.json.

import { h, prose } from "./lib/dom.js";
import { card, empty, heading, table } from "./lib/parts.js";
import { main, markSection, mountShell } from "./lib/shell.js";

const LIMITS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<" };

const FIELD_COLUMNS = [
  ["Name", (field) => [h("span.mono", field.name), h("small", field.in, field.required && " required")]],
  ["Type", ({ schema }) => [h("span.mono", type(schema)), fallback(schema)], "text"],
  ["Meaning", (field) => prose(field.description ?? field.schema.description), "text"],
];

const ANSWER_COLUMNS = [
  ["Status", ([status]) => h("span.mono", status)],
  ["Body", ([, response]) => body(response)],
  ["Meaning", ([, response]) => prose(response.description), "text"],
];

/** A type in words, such as `list of Job` or `integer ≥ 1 | null`, with links to named schemas. */
function type(schema = {}) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return h("a", { href: `#schema-${name}` }, name);
  }
  if (schema.anyOf) return alternatives(schema.anyOf.map(type));
  if (schema.enum) return alternatives(schema.enum.map((value) => JSON.stringify(value)));
  if (schema.type === "array") return ["list of ", type(schema.items ?? schema.prefixItems?.[0])];
  const limits = Object.keys(LIMITS).filter((name) => name in schema);
  return [
    schema.format ?? schema.type ?? "any",
    limits.map((name) => ` ${LIMITS[name]}\u00a0${schema[name]}`),
  ];
}

const alternatives = (options) => options.map((option, index) => [index > 0 && " | ", option]);

const fallback = ({ default: value, $ref }) =>
  value != null && !$ref && h("small", `default ${JSON.stringify(value)}`);

const body = ({ content = {} }) =>
  h(
    "span.mono",
    alternatives(Object.entries(content).map(([media, { schema }]) => (schema?.$ref ? type(schema) : media))),
  );

/** Any one of an operation's `security` entries will do. */
const rights = ({ security = [] }) => security.flatMap(({ token }) => token);

function needs(operation) {
  const names = rights(operation).map((right) => `\`${right}\``);
  return prose(names.length ? `Needs the right ${names.join(" or ")}.` : "Needs no token.");
}

function bodyFlag({ content }) {
  const json = content["application/json"];
  return json ? `-d '${JSON.stringify(json.example)}'` : "-F file=@shop.py -F file=@prices.csv";
}

const ABOUT_UPLOADS =
  "In a form, each part's filename is its path in the bundle, as in `-F 'file=@a.csv;filename=data/a.csv'`. " +
  "A single `.zip` part is taken as the whole bundle.";

function curl({ method, path, security, parameters = [], requestBody, responses }) {
  const url = new URL(`.${path.replace(/{(\w+)}/g, (_, name) => `$${name.toUpperCase()}`)}`, location.href);
  const required = parameters.filter((parameter) => parameter.in === "query" && parameter.required);
  const answers = Object.keys(responses[200]?.content ?? {});
  const lines = [
    `curl ${method === "GET" ? "" : `-X ${method} `}"${url}"`,
    security?.length && '-H "Authorization: Bearer $REINFORCED_TOKEN"',
    ...required.map(({ name }) => `--get --data-urlencode "${name}=$THE_${name.toUpperCase()}"`),
    answers.some((media) => /zip|octet-stream/.test(media)) && "--fail --remote-name",
    requestBody && bodyFlag(requestBody),
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

const command = (text) => h("pre.command", text);

const introduction = (token) =>
  card(
    "Before the first request",
    h(
      "div.stack",
      h("p", prose(token.description)),
      command("export REINFORCED_TOKEN=$(reinforced token)"),
      h(
        "p",
        prose(
          "Each route below has a command to copy. Set `JOB_ID` or `SWEEP_ID` to the `id` in a submission's answer, `SHA256` to a bundle's, `NAME` to a file's or a token's name, and `THE_…` to that parameter's value.",
        ),
      ),
    ),
  );

function operationEntry(operation) {
  const { method, path, summary, description, parameters = [], requestBody, responses } = operation;
  const verb = h("span.method", { "data-method": method }, method);
  const right = rights(operation).length > 0 && h("span.tag", rights(operation).join(" or "));
  return h(
    "details.entry",
    h("summary", verb, h("span.mono", path), h("span.muted", prose(summary)), right),
    h(
      "div.stack",
      { id: operation.operationId },
      description && h("p", prose(description)),
      h("p", needs(operation)),
      command(curl(operation)),
      requestBody && h("p", "Request body: ", body(requestBody)),
      requestBody?.content["multipart/form-data"] && h("p", prose(ABOUT_UPLOADS)),
      parameters.length > 0 && table(FIELD_COLUMNS, parameters),
      table(ANSWER_COLUMNS, Object.entries(responses)),
    ),
  );
}

function schemaEntry([name, schema]) {
  const { description = "", properties = {}, required = [] } = schema;
  const [summary, ...notes] = description.split("\n\n");
  const describe = ([name, schema]) => ({ name, schema, required: required.includes(name) });
  const fields = Object.entries(properties).map(describe);
  return h(
    "details.entry",
    h("summary", h("span.mono", name), h("span.muted", prose(summary))),
    // A browser opens the fold around the target of a link.
    h(
      "div.stack",
      { id: `schema-${name}` },
      notes.map((note) => h("p", prose(note))),
      fields.length ? table(FIELD_COLUMNS, fields) : h("p.mono", type(schema)),
    ),
  );
}

function reference({ info, paths, components }) {
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, details]) => ({ ...details, path, method: method.toUpperCase() })),
  );
  const groups = Map.groupBy(operations, ({ tags }) => tags[0]);
  return [
    heading("API reference", info.summary, h("a.button", { href: "openapi.json" }, "openapi.json")),
    introduction(components.securitySchemes.token),
    [...groups].map(([name, members]) => card(name, members.map(operationEntry))),
    card("Schemas", Object.entries(components.schemas).map(schemaEntry)),
  ];
}

mountShell("./");
markSection("API");
const content = await fetch("openapi.json")
  .then((response) => response.json())
  .then(reference, (error) => empty("The API's description could not be loaded", h("p", error.message)));
main.append(h("div.stack", content));
// The browser looked for the address's anchor before there was anything to find.
if (location.hash) location.replace(location.hash);
