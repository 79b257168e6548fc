// One photo at a time, large, and at full size on request.
import { photoUrl } from "../server.js";
import { el, fill } from "../shared/dom.js";
import { t } from "../texts.js";
import { ask, button } from "./controls.js";

const FITTED_SIDE = 1600;

/** Shows `items[start]`, where each has an `id` and a `name`. `extra(item)` gives what stands below the photo. */
export function view(items, start = 0, extra = () => null) {
  return ask(t("viewer.zoom"), (finish) => {
    let at = start;
    const [name, below] = [el("bdi"), el("div.below")];
    const image = el("img", { alt: "" });
    const stage = el("div.stage", { tabindex: 0, autofocus: true, role: "img", "aria-label": t("viewer.help") }, image);

    function show(index) {
      at = (index + items.length) % items.length;
      stage.classList.remove("whole");
      image.src = photoUrl(items[at].id, FITTED_SIDE);
      name.textContent = items[at].name ?? "";
      fill(below, extra(items[at]));
    }

    async function zoom(x = 0.5, y = 0.5) {
      if (!stage.classList.toggle("whole")) return;
      image.src = photoUrl(items[at].id);
      await image.decode().catch(() => {});
      stage.scrollTo(x * stage.scrollWidth - stage.clientWidth / 2, y * stage.scrollHeight - stage.clientHeight / 2);
    }

    image.addEventListener("click", (event) => zoom(event.offsetX / image.width, event.offsetY / image.height));
    const onkeydown = (event) => {
      const step = !stage.classList.contains("whole") && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (event.target.matches("input") || event.ctrlKey || event.metaKey) return;
      if (step) show(at + step);
      else if (event.key.toLowerCase() === "z") zoom();
    };
    const steps = items.length > 1 && [button(t("viewer.previous"), () => show(at - 1)), button(t("viewer.next"), () => show(at + 1))];
    show(start);
    const bar = el("div.spread", el("div", name, el("p.small", t("viewer.help"))), el("div.row", steps, button(t("viewer.zoom"), () => zoom()), button(t("close"), () => finish(), ".primary")));
    return el("div.viewing", { onkeydown }, stage, below, bar);
  }, ".viewer");
}
