/** `code` is stable, and the screens act on it. They translate `wording`, which may name the cause more closely. */
export class EngineError extends Error {
  constructor(code, detail = "", wording = code) {
    super(detail || code);
    this.code = code;
    this.wording = wording;
  }
}
