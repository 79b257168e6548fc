// Fetches the app's modules and starts them. It is put into the page itself, so it can speak when nothing else arrives.
const PAUSES_MS = [0, 300, 1000, 2000, 4000];
const TEXTS = {
  en: ["The app could not be loaded. Check the connection.", "Try again"],
  es: ["No se pudo cargar la aplicación. Compruebe la conexión.", "Reintentar"],
  fr: ["L’application n’a pas pu être chargée. Vérifiez la connexion.", "Réessayer"],
  ar: ["تعذّر تحميل التطبيق. تحقّق من الاتصال.", "أعد المحاولة"],
};

async function fetchModules() {
  for (const [attempt, pause] of PAUSES_MS.entries()) {
    if (pause) await new Promise((resolve) => setTimeout(resolve, pause * (0.5 + Math.random())));
    // A browser remembers that an address failed, so each attempt has its own.
    const modules = await import(`./app/modules.js${attempt ? `?${attempt}` : ""}`).catch(console.warn);
    if (modules) return modules;
  }
  throw new Error("The app's modules did not arrive.");
}

function showFailure(error) {
  console.error(error);
  const lang = navigator.languages.map((tag) => tag.slice(0, 2)).find((code) => TEXTS[code]) ?? "en";
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const box = make("div", { className: "stack", lang, dir: "auto" });
  box.append(
    make("p", { textContent: TEXTS[lang][0], role: "alert" }),
    make("button", { textContent: TEXTS[lang][1], className: "button primary", onclick: () => location.reload() }),
  );
  document.getElementById("screen").replaceChildren(box);
}

document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
fetchModules().then(({ load }) => load("app/main.js")).catch(showFailure);
