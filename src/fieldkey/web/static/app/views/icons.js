const SVG = "http://www.w3.org/2000/svg";

const PATHS = {
  camera: "M3 7h4l2-3h6l2 3h4v13H3zM8 13a4 4 0 1 0 8 0 4 4 0 1 0-8 0",
  gallery: "M3 4h18v16H3zM3 17l6-6 5 5 3-3 4 4M16 8v.1",
  history: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 7v5l3 3",
  classes: "M4 6v.1M9 6h11M4 12v.1M9 12h11M4 18v.1M9 18h11",
  settings: "M3 7h9M18 7h3M12 7a3 3 0 1 0 6 0 3 3 0 1 0-6 0M3 17h3M12 17h9M6 17a3 3 0 1 0 6 0 3 3 0 1 0-6 0",
  warning: "M12 3 2 21h20zM12 10v5M12 18v.1",
  info: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 7.5v5.5M12 16.5v.1",
  batch: "M3 3h7v7H3zM14 3h7v7h-7zM3 14h7v7H3zM14 14h7v7h-7z",
  home: "M3 11l9-8 9 8M5 10v11h14V10",
  crop: "M7 2v15h15M2 7h15v15",
  add: "M12 5v14M5 12h14",
};

export function icon(name) {
  const picture = document.createElementNS(SVG, "svg");
  const path = picture.appendChild(document.createElementNS(SVG, "path"));
  picture.classList.add("icon");
  picture.setAttribute("viewBox", "0 0 24 24");
  picture.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  return picture;
}
