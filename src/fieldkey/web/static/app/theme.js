import { preferences } from "./preferences.js";

export const THEMES = ["auto", "light", "dark"];

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function applyTheme() {
  const automatic = systemIsDark.matches ? "dark" : "light";
  document.documentElement.dataset.theme = preferences.theme === "auto" ? automatic : preferences.theme;
  const page = getComputedStyle(document.documentElement).getPropertyValue("--page");
  document.querySelector("meta[name=theme-color]").content = page;
  systemIsDark.onchange = applyTheme;
}
