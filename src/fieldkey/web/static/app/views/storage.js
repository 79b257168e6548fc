// Says how to keep the app and its history from being cleared by the browser.
import { el, fill } from "../dom.js";
import { t } from "../i18n.js";

// Only iOS has this property. An app on its Home Screen shares no storage with the browser.
const isInBrowserOnIos = () => navigator.standalone === false && navigator.maxTouchPoints > 0;

/** Hidden where the storage is safe. `brief` is for the start screen. */
export function storageAdvice({ brief = false } = {}) {
  if (isInBrowserOnIos()) {
    const steps = el("p", t("storage.install"));
    return el("div.storage.boxed.stack", el("strong", t("storage.install_first")), steps, !brief && el("p", t("storage.separate")));
  }
  const outlet = el(brief ? "p.storage.small" : "p.storage.boxed", { hidden: true });
  Promise.resolve(navigator.storage?.persisted?.())
    .catch(() => false)
    .then((isSafe) => {
      if (!isSafe) fill(outlet, t(brief ? "storage.unsafe_brief" : "storage.unsafe")).hidden = false;
    });
  return outlet;
}
