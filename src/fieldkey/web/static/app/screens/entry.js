import { readNames } from "../history/names.js";
import { specimenView } from "../views/specimen.js";
import { missingScreen } from "./failure.js";

export async function entryScreen(app, id) {
  const [specimen, names] = await Promise.all([app.backlog.specimen(id).catch(() => null), readNames(app.engine)]);
  if (!specimen) return missingScreen();
  specimen.entry.correction = names.warned(specimen.entry.correction);
  return specimenView(app, specimen, { onDeleted: () => location.replace("#/history") });
}
