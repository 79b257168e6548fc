import common from "./common.js";
import start from "./start.js";
import label from "./label.js";
import check from "./check.js";
import classes from "./classes.js";
import train from "./train.js";
import identify from "./identify.js";
import count from "./count.js";
import share from "./share.js";

export default {
  direction: "ltr",
  texts: { ...common, ...start, ...label, ...check, ...classes, ...train, ...identify, ...count, ...share },
};
