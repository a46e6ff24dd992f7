// What surrounds every page: the bar, the theme and the banner.

import { h, render } from "./dom.js";

const THEME = "reinforced.theme";
const root = document.documentElement;
const banner = h("div.banner", { role: "alert" });

export const main = h("main", { tabindex: -1 });

/** `home` leads from this document to the dashboard's. */
export function mountShell(home, ...extras) {
  root.style.colorScheme = localStorage.getItem(THEME) ?? "";
  const links = ["Jobs", "Sweeps", "Workers"].map((name) => [name, `${home}#/${name.toLowerCase()}`]);
  document.body.append(
    h("button.skip", { onclick: () => main.focus() }, "Skip to content"),
    h(
      "header.bar",
      h("a.brand", { href: `${home}#/jobs` }, h("img", { src: "assets/icon.svg", alt: "" }), "reinforced"),
      h(
        "nav",
        [...links, ["API", "docs"]].map(([name, href]) => h("a", { href }, name)),
      ),
      h("div.row", h("button.quiet", { onclick: switchTheme, title: "Light or dark" }, "Theme"), extras),
    ),
    banner,
    main,
  );
}

export function markSection(name) {
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.ariaCurrent = link.textContent === name ? "page" : null;
  }
}

/** Show a message above the page or, with none, clear it. */
export const announce = (message) => render(banner, message);

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, root.style.colorScheme);
}
