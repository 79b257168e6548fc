// Replaced when the app is bundled: "local" identifies in the browser, and "server" asks the API.
export const mode = "local";
export const parts = {}; // the names of the parts of each file that is too large for some hosts
