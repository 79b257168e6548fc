// Keeps the app offline. VERSION and FILES are put above this line when the app is bundled.
import { IS_SAFARI } from "./engine/browser.js";
import { mode } from "./engine/mode.js";
import { fetchWhole } from "./engine/retry.js";

const PREFIX = `fieldkey:${registration.scope}:`;
const CACHE = PREFIX + VERSION;

// These let the model use several threads.
const ISOLATION = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };

// Checked here and not by `fetch`, to which a wrong file looks like a lost signal and would be downloaded again and again.
async function checksum(blob) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await blob.arrayBuffer()));
  return `sha256-${btoa(String.fromCharCode(...digest))}`;
}

async function keep(cache, name, integrity) {
  if (integrity && (await cache.match(name))) return; // checked on a visit that the signal cut short
  const blob = await fetchWhole(name, { cache: "no-cache" });
  if (integrity && integrity !== (await checksum(blob))) throw new Error(`${name} is not the file that was exported.`);
  const headers = { "Content-Type": blob.type || "application/octet-stream", ...(mode === "local" && !IS_SAFARI && ISOLATION) };
  await cache.put(name, new Response(blob, { headers }));
}

// All files or none: until a new version is whole, the old one stays in use. One at a time spares a small host.
async function install() {
  const cache = await caches.open(CACHE);
  for (const [name, integrity] of Object.entries(FILES)) await keep(cache, name, integrity);
  await skipWaiting();
}

async function activate() {
  const stale = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(stale.map((name) => caches.delete(name)));
  await clients.claim();
}

addEventListener("install", (event) => event.waitUntil(install()));
addEventListener("activate", (event) => event.waitUntil(activate()));
addEventListener("fetch", (event) => {
  const address = event.request.url.split(/[?#]/)[0];
  const name = address.slice(registration.scope.length) || "index.html";
  if (event.request.method !== "GET" || !address.startsWith(registration.scope) || !Object.hasOwn(FILES, name)) return;
  event.respondWith(caches.match(name, { cacheName: CACHE }).then((kept) => kept ?? fetch(event.request)));
});
