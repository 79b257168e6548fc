// Says how to keep the app and its history from being cleared by the browser. `brief` is for the start screen.
import { el, fill } from "../dom.js";
import { t } from "../i18n.js";

// Only Safari has this property. On iOS, an app on the Home Screen shares no storage with the browser.
const isInBrowserOnIos = () => navigator.standalone === false && navigator.maxTouchPoints > 0;

export const installAdvice = ({ brief = false } = {}) =>
  isInBrowserOnIos() &&
  el("p.storage.boxed", el("strong", t("storage.install_first")), " ", t("storage.install"), !brief && [" ", t("storage.separate")]);

/** Stays hidden where the browser has promised to keep the storage. */
export function storageWarning({ brief = false } = {}) {
  if (isInBrowserOnIos()) return null;
  const outlet = el(brief ? "p.storage.small" : "p.storage.boxed", { hidden: true });
  Promise.resolve(navigator.storage?.persisted?.())
    .catch(() => false)
    .then((isSafe) => {
      if (!isSafe) fill(outlet, t(brief ? "storage.unsafe_brief" : "storage.unsafe")).hidden = false;
    });
  return outlet;
}
