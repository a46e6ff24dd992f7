import { signIn } from "../lib/api.js";
import { h, prose, render } from "../lib/dom.js";

export function signInPage(proceed) {
  const input = h("input", {
    id: "token",
    type: "password",
    autocomplete: "current-password",
    required: true,
    autofocus: true,
  });
  const fault = h("p.fault", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    try {
      await signIn(input.value.trim());
      proceed();
    } catch (error) {
      render(fault, error.status === 401 ? "That is not this service's token." : error.message);
    }
  }

  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h("p.muted", prose("Run `reinforced token` where the service runs, or use its `REINFORCED_TOKEN`.")),
    h("div.field", h("label", { for: "token" }, "Token"), input, fault),
    h("button.primary", "Sign in"),
  );
}
