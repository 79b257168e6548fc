// Model-translated from ../en.
import answer from "./answer.js";
import crop from "./crop.js";
import keys from "./keys.js";
import records from "./records.js";
import regions from "./regions.js";
import server from "./server.js";
import setup from "./setup.js";
import values from "./values.js";

export default {
  name: "Español",
  direction: "ltr",
  texts: { ...answer, ...crop, ...keys, ...records, ...regions, ...server, ...setup, ...values },
};
