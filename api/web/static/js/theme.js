// Light or dark: the system's choice until the reader makes their own.
import { preferences } from "./memory.js";

const system = matchMedia("(prefers-color-scheme: dark)");

function apply(theme) {
  document.documentElement.dataset.theme = theme ?? (system.matches ? "dark" : "light");
  dispatchEvent(new Event("themechange"));
}

export function toggleTheme() {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  preferences.set("theme", (theme === "dark") === system.matches ? null : theme);
  apply(theme);
}

system.addEventListener("change", () => apply(preferences.get("theme")));
apply(preferences.get("theme"));
