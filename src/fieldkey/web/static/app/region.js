// The region and month whose local list narrows an answer.

/** What to pass to `engine.identify` for a specimen that was seen at `time`: `{ region, month }`, each or null. */
export const localList = (key, time) => ({ region: null, month: null });

/** The picker, or null for a key with no regions or months. */
export const regionPicker = (key, onChange) => null;
