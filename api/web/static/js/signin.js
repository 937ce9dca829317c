import { send } from "./api.js";
import { fill, h } from "./dom.js";
import { setTitle } from "./navigation.js";
import { notice } from "./widgets.js";

export function signInView(signedIn) {
  setTitle("Sign in");
  const token = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const problem = h(".stack");
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await send("POST", "/session", { body: { token: token.value } });
      await signedIn();
      if (token.isConnected) throw new Error("This browser did not keep the cookie. Allow cookies for this site.");
    } catch (error) {
      fill(problem, notice("bad", "Not signed in", h("p", error.message)));
      token.select();
    }
  };
  const form = h(
    "form.card.stack.sign-in",
    { onsubmit },
    h("img", { src: "/static/icon.svg", alt: "", width: 44, height: 44 }),
    h(
      ".stack.tight",
      h("h1", "Sign in to dbsleuth"),
      h("p.muted", "Ask a database, and see the rows behind every claim."),
    ),
    h(".stack.tight", h("label", { for: "token" }, "Token"), token),
    problem,
    h("button.button.primary", "Sign in"),
    h(
      "p.muted.small",
      "On your own machine, ",
      h("code", "dbsleuth serve"),
      " prints a token. On a shared server, ask its administrator.",
    ),
  );
  return h("main.centred", form);
}
