// WebKit refuses to put a Blob in IndexedDB in a private tab. It takes the same bytes.

const bytesOf = new WeakMap();

function replaced(value, change) {
  if (value instanceof Blob || value?.blobBytes) return change(value);
  if (Array.isArray(value)) return value.map((item) => replaced(item, change));
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, replaced(item, change)]));
}

/** Runs `write(storable)`, which passes all that it stores through `storable`; and again, with bytes, if Blobs are refused. */
export async function writeBlobs(write) {
  const blobs = [];
  try {
    return await write((value) => replaced(value, (blob) => (blobs.push(blob), blob)));
  } catch (error) {
    if (!blobs.length || error?.name === "QuotaExceededError") throw error;
  }
  for (const blob of blobs) bytesOf.set(blob, bytesOf.get(blob) ?? (await blob.arrayBuffer()));
  const asBytes = (blob) => (bytesOf.has(blob) ? { blobBytes: bytesOf.get(blob), name: blob.name, type: blob.type } : blob);
  return write((value) => replaced(value, asBytes));
}

/** Gives a stored value its Blobs back. */
export const restored = (value) =>
  replaced(value, (stored) => {
    if (stored instanceof Blob) return stored;
    const file = new File([stored.blobBytes], stored.name ?? "", { type: stored.type });
    bytesOf.set(file, stored.blobBytes);
    return file;
  });
