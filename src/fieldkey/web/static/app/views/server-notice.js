// Says above every screen that the server is away, until it is back.
import { call, serverNews } from "../../engine/connection.js";
import { el, fill } from "../dom.js";
import { errorText, t } from "../i18n.js";

const MS_BETWEEN_TRIES = 5000;

export function showServerNews() {
  const outlet = el("div", { id: "server-notice", role: "status" });
  let nextTry, trouble = null;
  const draw = (words) => fill(outlet, words && el("p", words));
  document.getElementById("screen").before(outlet);
  serverNews.addEventListener("silent", ({ detail }) => {
    if (detail.wording !== trouble?.wording) draw(errorText(detail));
    trouble = detail;
    clearTimeout(nextTry);
    nextTry = setTimeout(() => call("health").catch(() => {}), MS_BETWEEN_TRIES);
  });
  serverNews.addEventListener("answered", () => {
    if (trouble) draw(null);
    trouble = null;
  });
  serverNews.addEventListener("wrong_link", () => {
    draw(t("token.wrong_link"));
    addEventListener("hashchange", () => trouble || draw(null), { once: true });
  });
}
