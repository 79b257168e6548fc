// Identify through the API of `fieldkey serve`, or of the Lambda function.
import { call, recall, remember, setToken } from "./connection.js";
import { usableList } from "./decide.js";
import { EngineError } from "./errors.js";
import { isBusy, retry } from "./retry.js";
import { toSend } from "./sending.js";

export { setToken };

const ENVELOPE = 20_000; // bytes of a form beside its photos
const MS_FOR_FRESH_KEY = 1500;

const json = async (path, options) => JSON.parse(await (await call(path, options)).text());

async function describeKey() {
  const key = await json("v1/key");
  remember("profile", JSON.stringify(key));
  return key;
}

async function uploadLimit() {
  const health = await json("health");
  remember("wake_seconds", health.wake_seconds ?? 0);
  return health.max_upload_bytes - ENVELOPE;
}

/** The last description gives the class pages and the history while the server is slow or away. */
async function openKey() {
  const key = JSON.parse(recall("profile"));
  const fresh = retry(describeKey, ({ code, status }) => !key && (code === "offline" || isBusy(status)));
  fresh.then(uploadLimit).catch(() => {});
  if (!key) return fresh;
  const refreshed = fresh.then(
    (described) => Object.assign(key, described),
    (error) => (error.code === "unauthorised" ? Promise.reject(error) : key),
  );
  return Promise.race([refreshed, new Promise((resolve) => setTimeout(resolve, MS_FOR_FRESH_KEY, key))]);
}

/** The server's fields for a place and a time. What is undefined is left out, and null clears. */
function sighting({ place, time }) {
  return {
    ...(place !== undefined && { latitude: place?.latitude ?? null, longitude: place?.longitude ?? null }),
    ...(time !== undefined && { taken: time === null ? null : new Date(time).toISOString() }),
  };
}

export async function openRemote() {
  if (location.hash.startsWith("#token=")) {
    setToken(location.hash);
    history.replaceState(null, "", location.pathname + location.search);
  }
  const key = await openKey(), addresses = new Map(), turns = new Map();
  const refreshKey = async () => Object.assign(key, await describeKey());

  /** The server keeps what reaches it last, so the requests for one specimen go in order. */
  function inTurn(specimen, send) {
    if (!specimen) return send();
    const sent = Promise.resolve(turns.get(specimen)).then(send);
    turns.set(specimen, sent.then(() => {}, () => {}));
    return sent;
  }

  async function identify(photos, { place, time, region, month, specimen = "", isOutdated = () => false }) {
    if (isOutdated()) return null;
    // A wrong token or a silent server shows here, before any photo is sent.
    await refreshKey();
    const sent = await toSend(photos, await uploadLimit()), body = new FormData();
    if (isOutdated()) return null;
    for (const { blob } of sent) body.append("images", blob, "photo.jpg"); // a file's own name may give its place
    const crops = JSON.stringify(sent.map(({ crop }) => crop && [crop.left, crop.top, crop.right, crop.bottom]));
    const where = usableList(key.classes, { region, month });
    const fields = { maps: true, specimen, crops, ...where, ...sighting({ place, time }) };
    for (const [name, value] of Object.entries(fields)) if ((value ?? "") !== "") body.append(name, value);
    const { maps, unreadable, ...answer } = await json("v1/identify", { method: "POST", body });
    // The server may have a newer key by now, whose hazards need their own advice.
    if (key.id !== answer.key && (await refreshKey()).id !== answer.key) throw new EngineError("busy");
    return { answer, maps, unreadable, where };
  }

  async function amend(specimen, changes) {
    try {
      await call(`v1/specimens/${specimen}`, { method: "PATCH", body: JSON.stringify(sighting(changes)) });
    } catch (error) {
      if (error.status !== 404) throw error; // a specimen that still waits takes its place and time along
    }
  }

  return {
    mode: "server",
    key,
    imported: false,
    ready: Promise.resolve(),
    stats: () => json("v1/stats"),
    async photoUrl(path) {
      if (!addresses.has(path)) addresses.set(path, URL.createObjectURL(await call(`v1/key/${path}`)));
      return addresses.get(path);
    },
    identify: (photos, options = {}) => inTurn(options.specimen, () => identify(photos, options)),
    amend: (specimen, changes) => inTurn(specimen, () => amend(specimen, changes)),
  };
}
