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
    alternatives(Object.entries(content).map(([media, { schema }]) => (schema ? type(schema) : media))),
  );

function curl({ method, path, security, requestBody, responses }) {
  const url = new URL(`.${path.replace(/{(\w+)}/g, (_, name) => `$${name.toUpperCase()}`)}`, location.href);
  const lines = [
    `curl ${method === "GET" ? "" : `-X ${method} `}"${url}"`,
    security?.length && '-H "Authorization: Bearer $REINFORCED_TOKEN"',
    responses[200]?.content?.["application/octet-stream"] && "--fail --remote-name",
    requestBody && `-d '${JSON.stringify(requestBody.content["application/json"].example)}'`,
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
          "Each route below has a command to copy. Set `JOB_ID` or `SWEEP_ID` to the `id` in a submission's answer, and `NAME` to a file's name.",
        ),
      ),
    ),
  );

function operationEntry(operation) {
  const { method, path, summary, description, parameters = [], requestBody, responses } = operation;
  const verb = h("span.method", { "data-method": method }, method);
  return h(
    "details.entry",
    h("summary", verb, h("span.mono", path), h("span.muted", prose(summary))),
    h(
      "div.stack",
      { id: operation.operationId },
      description && h("p", prose(description)),
      command(curl(operation)),
      requestBody && h("p", "Request body: ", body(requestBody)),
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
