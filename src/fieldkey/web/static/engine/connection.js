// Requests to the server: who is asking, and whether the server is still there.
import { EngineError } from "./errors.js";
import { root, scope } from "./place.js";

const CODES = { 401: "unauthorised", 403: "unauthorised", 408: "offline", 413: "too_large", 429: "busy", 503: "busy" };
const STOPPED = [0, 502, 504]; // no reply, or a proxy's word that it got none
// Seconds without a sign of life. An upload gets longer, since it crowds out the signs on a weak signal.
const SILENCE = 5, SILENCE_OF_UPLOAD = 12;
const LONGEST_WAIT = 180; // seconds, for a server that is alive

// A browser may forbid storage. What it would have kept then lasts for this visit.
const remembered = new Map();

export function recall(name) {
  try {
    return remembered.get(name) ?? localStorage.getItem(`${scope}:${name}`);
  } catch {
    return null;
  }
}

export function remember(name, value) {
  remembered.set(name, value);
  try {
    localStorage.setItem(`${scope}:${name}`, value);
  } catch {}
  return value;
}

/** Offers a token. It replaces the one in use only once the server has taken it. */
export function setToken(text) {
  remember("offered", text.trim().replace(/^.*#token=/, "").replace(/[^\x21-\x7e]/g, ""));
}

function deviceKey() {
  const fresh = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0"));
  return recall("device") ?? remember("device", fresh().join(""));
}

/** Sends "silent" with the error as `detail`, "answered", and "wrong_link" where the token in use outlived a wrong one. */
export const serverNews = new EventTarget();
const tell = (name, detail) => serverNews.dispatchEvent(new CustomEvent(name, { detail }));

/** Ends a request once no byte has moved for a while and the server does not answer for its health either. */
function watch(request, silence, giveUp) {
  const patience = Math.max(silence, Number(recall("wake_seconds"))), probes = new AbortController();
  // Ticks, not the clock: a phone freezes a page that is out of sight.
  let silent = 0, waited = 0, isProbing = false;
  request.onprogress = request.upload.onprogress = () => (silent = waited = 0);
  const timer = setInterval(async () => {
    if (++silent > patience) return giveUp(new EngineError("hung"));
    if (++waited > LONGEST_WAIT) return giveUp(new EngineError("busy"));
    if (isProbing || silent < patience / 4) return;
    isProbing = true;
    const reply = await fetch(new URL("health", root), { signal: probes.signal }).catch(() => null);
    if (reply && !STOPPED.includes(reply.status)) silent = 0;
    isProbing = false;
  }, 1000);
  request.onloadend = () => {
    clearInterval(timer);
    probes.abort();
  };
}

/** Only XMLHttpRequest tells how an upload is going. */
function exchange(path, { method = "GET", body = null }, token) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const giveUp = (error) => {
      request.abort();
      if (error.code !== "busy") tell("silent", error);
      reject(error);
    };
    request.open(method, new URL(path, root));
    request.responseType = "blob";
    request.setRequestHeader("X-Device-Key", deviceKey());
    if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
    if (typeof body === "string") request.setRequestHeader("Content-Type", "application/json");
    watch(request, body instanceof FormData ? SILENCE_OF_UPLOAD : SILENCE, giveUp);
    request.onload = request.onerror = () => {
      if (STOPPED.includes(request.status)) return giveUp(new EngineError("offline", "", navigator.onLine ? "stopped" : "offline"));
      tell("answered");
      resolve(request);
    };
    request.send(body);
  });
}

/** Gives the reply as a blob. An error that the server sent has its `status`. */
export async function call(path, options = {}) {
  const offered = path.startsWith("v1/") && recall("offered"), token = recall("token");
  let reply = await exchange(path, options, offered || token);
  if (offered && (reply.status === 401 || reply.status === 200)) {
    if (recall("offered") === offered) remember("offered", "");
    if (reply.status === 200) remember("token", offered);
    else if (token && (reply = await exchange(path, options, token)).status === 200) tell("wrong_link");
  }
  const { status, response } = reply;
  if (status === 200) return response;
  const detail = await response.text().then((text) => String(JSON.parse(text).detail)).catch(() => "");
  const code = CODES[status] ?? (detail.includes("megapixels") ? "too_large" : "server");
  throw Object.assign(new EngineError(code, detail, status === 401 && (offered || token) ? "wrong_token" : code), { status });
}
