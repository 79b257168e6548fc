// Numbers are typed and shown with the decimal mark of the person's own language. The server reads either mark.
export const decimalCommas = (1.5).toLocaleString(navigator.language).includes(",");

export const asTyped = (value) => (value === null ? "" : String(value).replace(".", decimalCommas ? "," : "."));
