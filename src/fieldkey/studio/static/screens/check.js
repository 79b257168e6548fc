import { fill } from "../shared/dom.js";
import { header } from "../parts/controls.js";
import { t } from "../texts.js";

export default function show(screen, signal) {
  fill(screen, header(t("step.check")));
}
