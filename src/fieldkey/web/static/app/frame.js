// What surrounds every screen: the masthead, the offer of an update, and the tabs.

import { el, fill, isolated } from "./dom.js";
import { t } from "./i18n.js";
import { currentRoute, TABS } from "./router.js";
import { allSaved } from "./specimen.js";
import { button } from "./views/controls.js";
import { icon } from "./views/icons.js";
import { keySwitch } from "./views/key-file.js";

function readiness({ engine, failure, modelReady, cached }) {
  if (failure) return null;
  if (!engine || !modelReady) return "loading";
  if (engine.mode === "server") return "server";
  return cached ? "offline" : "online";
}

export function drawStatus(app) {
  const state = readiness(app);
  const name = el("strong", isolated(app.engine?.key.name ?? "fieldkey"));
  fill(
    document.getElementById("masthead"),
    keySwitch(name),
    state && el("span", { id: "readiness", "data-state": state }, t(`readiness.${state}`)),
  );
  const update = document.getElementById("update");
  update.hidden = !app.applyUpdate;
  fill(
    update,
    el("p", t("update.waiting")),
    button(t("update.apply"), () => allSaved().then(() => app.applyUpdate())),
  );
}

export function drawTabs({ engine }) {
  const tabs = document.getElementById("tabs");
  const link = ([name, tab]) =>
    el(
      "a",
      { href: `#/${name}`, "aria-current": name === currentRoute().tab && "page" },
      icon(tab.icon),
      t(`tab.${name}`),
    );
  tabs.setAttribute("aria-label", t("tabs"));
  fill(tabs, Object.entries(TABS).filter(([name]) => name !== "classes" || !engine?.key.quantity).map(link));
}
