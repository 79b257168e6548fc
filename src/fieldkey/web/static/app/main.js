import { keepOffline, openEngine } from "../engine/index.js";
import { App } from "./app.js";
import { applyLanguage } from "./i18n.js";
import { applyTheme } from "./theme.js";
import { showServerNews } from "./views/server-notice.js";

async function start(app) {
  applyTheme();
  applyLanguage();
  showServerNews();
  app.setStatus({});
  await keepOffline({
    onReady: () => app.setStatus({ cached: true }),
    onUpdate: (applyUpdate) => app.setStatus({ applyUpdate }),
  });
  try {
    app.engine = await openEngine();
  } catch (error) {
    app.failure = error;
  }
  // A QR code may be scanned into a tab that is already open, and the engine reads its token only at the start.
  addEventListener("hashchange", () => (location.hash.startsWith("#token=") ? location.reload() : app.show()));
  app.show();
  app.engine?.ready.then(
    () => app.setStatus({ modelReady: true }),
    (failure) => {
      app.failure = failure;
      app.show();
    },
  );
}

start(new App());
