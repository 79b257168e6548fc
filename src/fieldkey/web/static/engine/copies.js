// Which of two key files is the newer copy of one key. Both are given as their `about.json`.

const created = (about) => Date.parse(about.profile.created) || 0;

/** A file of the first release has no time of export, and counts as exported when its key was made. */
export const exportedAt = (about) => Date.parse(about.exported) || created(about);

/** Training again keeps a key's name and most of its classes. Two authors' keys may share only the name. */
export function isSameKey({ profile: a }, { profile: b }) {
  const labels = new Set(a.classes.map(({ label }) => label));
  const shared = b.classes.filter(({ label }) => labels.has(label)).length;
  return a.id === b.id || (a.name === b.name && 2 * shared >= Math.min(labels.size, b.classes.length));
}

export const isSameCopy = (a, b) => a.exported === b.exported && JSON.stringify(a.profile) === JSON.stringify(b.profile);

/** Whether `a` may take the place of `b` unasked. A later export of an earlier training may not, nor the reverse. */
export function supersedes(a, b) {
  const gains = [created(a) - created(b), exportedAt(a) - exportedAt(b)];
  return isSameKey(a, b) && Math.min(...gains) >= 0 && Math.max(...gains) > 0;
}

/** Whether `a` is a copy of the same key whose advice or notice may be later than that of `b`. */
export const mayBeNewer = (a, b) => isSameKey(a, b) && !isSameCopy(a, b) && !supersedes(b, a);
