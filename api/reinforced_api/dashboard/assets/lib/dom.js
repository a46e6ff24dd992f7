// Building and updating elements. Strings only ever become text nodes, so no name or tag can be markup.

/** h("a.button.primary", { href }, "New job"). Children may be nested, and null or false ones are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(rest));
  return element;
}

/** Give `parent` these children, touching only what differs: focus and selection outlive a refresh. */
export function render(parent, ...children) {
  const focused = document.activeElement;
  patch(parent, nodes(children));
  if (!focused.isConnected && focused.id) document.getElementById(focused.id)?.focus();
}

function patch(parent, fresh) {
  const stale = [...parent.childNodes];
  fresh.forEach((node, index) => {
    const old = stale[index];
    if (!old) parent.append(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) patch(old, [...node.childNodes]);
    else old.replaceWith(node);
  });
  stale.slice(fresh.length).forEach((node) => node.remove());
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(child)));
}

/** A description from the schema, where `backticks` mark code. */
export function prose(text = "") {
  return text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}
