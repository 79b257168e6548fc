// A photo that zooms and pans, with a count's outlines over it, and a crosshair for the keyboard.
import { photoUrl } from "../../server.js";
import { el } from "../../shared/dom.js";
import { t } from "../../texts.js";

const COLOURS = { seeds: "#ffb733", added: "#5cc8ff", coin: "#fff", doubtful: "#ff5fc8" };
const SHADE = "#000c"; // beneath each line, so that it shows on any ground
const [SETTLE_MS, SLIP_PX, STEP_PX, MOST_ZOOM, LARGEST_SIDE] = [90, 5, 6, 8, 4096];

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function trace(pen, colour, width, path) {
  for (const [strokeStyle, lineWidth] of [[SHADE, width + 2], [colour, width]]) Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
}

/** `dragged()` gives "box" or "line" if the tool takes a drag. Points are pixels of the full photo. */
export function stage(signal, { dragged, onClick, onDrag }) {
  const image = el("img", { alt: "", draggable: "false", onload: () => count || resize([image.naturalWidth, image.naturalHeight]) });
  const [outlines, marks] = [el("canvas"), el("canvas")];
  const node = el("div.count-stage", { tabindex: 0, role: "application", "aria-label": t("count.keys") }, image, outlines, marks);
  let [size, view, drawn] = [[1, 1], { zoom: 1, x: 0, y: 0 }, null];
  let [count, cursor, from, press, timer, byKeys, isFitted] = [null, [0, 0], null, null, 0, false, true];

  const frame = () => [node.clientWidth, node.clientHeight];
  const onScreen = ([x, y]) => [x * view.zoom + view.x, y * view.zoom + view.y];
  const inPhoto = ([x, y]) => [(x - view.x) / view.zoom, (y - view.y) / view.zoom];
  const within = (point) => point.map((value, axis) => clamp(value, 0, size[axis] - 1));
  const pointer = (event) => [event.clientX - node.getBoundingClientRect().x, event.clientY - node.getBoundingClientRect().y];

  function penOf(canvas) {
    [canvas.width, canvas.height] = frame().map((side) => side * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return Object.assign(pen, { lineJoin: "bevel" });
  }

  function drawOutlines() {
    const [pen, [width, height], half] = [penOf(outlines), frame(), view.zoom / 2];
    for (const [kind, colour] of Object.entries(COLOURS)) {
      for (const corners of count?.[kind] ?? []) {
        const [xs, ys] = [0, 1].map((axis) => corners.filter((_, at) => at % 2 === axis).map((value) => value * half + (axis ? view.y : view.x)));
        const [left, top, right, bottom] = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
        if (right < 0 || bottom < 0 || left > width || top > height) continue;
        const [path, span] = [new Path2D(), Math.max(right - left, bottom - top)];
        const step = Math.max(1, Math.floor(xs.length / Math.max(8, span)));
        if (kind === "doubtful") path.rect(left - 3, top - 3, right - left + 6, bottom - top + 6);
        else if (span < 12) path.rect((left + right) / 2 - 0.75, (top + bottom) / 2 - 0.75, 1.5, 1.5); // an outline would hide it
        else for (let at = 0; at < xs.length; at += step) path.lineTo(xs[at], ys[at]);
        path.closePath();
        trace(pen, colour, span < 40 ? 1.25 : 1.75, path);
      }
    }
    drawn = view;
    outlines.style.transform = "";
  }

  function drawMarks() {
    const [pen, path] = [penOf(marks), new Path2D()];
    const line = (x, y, toX, toY) => path.addPath(new Path2D(`M${x} ${y}L${toX} ${toY}`));
    const box = from && dragged() === "box" ? [...from, ...cursor] : count?.region;
    if (box) {
      const [[left, top], [right, bottom]] = [onScreen(box), onScreen(box.slice(2))];
      Object.assign(pen, { fillStyle: "#0b0f1799" }).fillRect(0, 0, ...frame());
      pen.clearRect(left, top, right - left, bottom - top);
      path.rect(left, top, right - left, bottom - top);
    }
    if (from && dragged() === "line") line(...onScreen(from), ...onScreen(cursor));
    for (const { x, y } of count?.corrections.filter(({ action }) => action === "remove") ?? []) {
      const [atX, atY] = onScreen([x, y]);
      for (const way of [5, -5]) line(atX - 5, atY - way, atX + 5, atY + way);
    }
    if (count?.example) {
      const [x, y] = onScreen(count.example);
      path.addPath(new Path2D(`M${x} ${y - 7}l7 7-7 7-7-7z`));
    }
    if (byKeys) {
      const [x, y] = onScreen(cursor);
      for (const [across, down] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) line(x + 4 * across, y + 4 * down, x + 18 * across, y + 18 * down);
    }
    trace(pen, "#fff", 2, path);
  }

  // While the view moves, the outlines move as a picture. They are drawn anew once it rests.
  function look(wanted, x, y) {
    const least = Math.min(...frame().map((side, axis) => side / size[axis]));
    const zoom = clamp(wanted, least, Math.max(least, MOST_ZOOM));
    const spare = frame().map((side, axis) => side - size[axis] * zoom);
    [x, y] = [x, y].map((value, axis) => (spare[axis] > 0 ? spare[axis] / 2 : clamp(value, spare[axis], 0)));
    [view, isFitted] = [{ zoom, x, y }, zoom === least];
    Object.assign(image.style, { width: `${size[0]}px`, height: `${size[1]}px`, transform: `translate(${x}px, ${y}px) scale(${zoom})` });
    const grown = zoom / drawn?.zoom;
    if (drawn) outlines.style.transform = `translate(${x - drawn.x * grown}px, ${y - drawn.y * grown}px) scale(${grown})`;
    clearTimeout(timer);
    timer = setTimeout(drawOutlines, SETTLE_MS);
    drawMarks();
  }

  function zoomBy(factor, [x, y] = byKeys ? onScreen(cursor) : frame().map((side) => side / 2)) {
    const grown = Math.min(factor, Math.max(1, MOST_ZOOM / view.zoom));
    look(view.zoom * grown, x - (x - view.x) * grown, y - (y - view.y) * grown);
  }

  function resize(fresh) {
    if (String(fresh) !== String(size)) [size, cursor, isFitted] = [fresh, fresh.map((side) => side / 2), true];
    look(isFitted ? 0 : view.zoom, view.x, view.y);
  }

  function act() {
    const [start, end] = [from, cursor];
    from = dragged() && !from ? cursor : null;
    drawMarks();
    if (!count?.size) return;
    if (!dragged()) onClick(end.map(Math.floor));
    else if (start && Math.hypot(end[0] - start[0], end[1] - start[1]) * view.zoom > SLIP_PX) onDrag(start, end);
  }

  node.addEventListener("pointerdown", (event) => {
    if (event.button > 1) return;
    node.setPointerCapture(event.pointerId);
    [press, byKeys] = [{ at: pointer(event), view, pans: event.button === 1 }, false];
    from = dragged() && !press.pans ? (cursor = within(inPhoto(press.at))) : null;
    drawMarks();
  });
  node.addEventListener("pointermove", (event) => {
    if (!press) return;
    const [across, down] = pointer(event).map((value, axis) => value - press.at[axis]);
    if (from) {
      cursor = within(inPhoto(pointer(event)));
      drawMarks();
    } else if ((press.pans ||= Math.hypot(across, down) > SLIP_PX)) look(view.zoom, press.view.x + across, press.view.y + down);
  });
  node.addEventListener("pointerup", (event) => {
    const [pressed, point] = [press, inPhoto(pointer(event))];
    [press, cursor] = [null, within(point)];
    if (pressed && !pressed.pans && (from || String(cursor) === String(point))) act();
  });
  node.addEventListener("pointercancel", () => (press = from = null));
  node.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(2 ** clamp(-event.deltaY / (event.ctrlKey ? 80 : 300), -0.5, 0.5), pointer(event));
  }, { passive: false });
  node.addEventListener("keydown", (event) => {
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (way) {
      const step = (event.shiftKey ? 8 * STEP_PX : event.altKey ? 1 : STEP_PX) / view.zoom;
      [cursor, byKeys] = [within(cursor.map((value, axis) => value + way[axis] * step)), true];
      const [across, down] = onScreen(cursor).map((value, axis) => clamp(value, 30, frame()[axis] - 30) - value);
      if (across || down) look(view.zoom, view.x + across, view.y + down);
    } else if (event.key === "Enter" || event.key === " ") {
      if (byKeys) act();
      byKeys = true;
    } else if (event.key === "Escape") from = null;
    else return;
    event.preventDefault();
    drawMarks();
  });
  node.addEventListener("focus", () => {
    byKeys = node.matches(":focus-visible");
    drawMarks();
  });
  const observer = new ResizeObserver(() => resize(size));
  observer.observe(node);
  signal.addEventListener("abort", () => observer.disconnect());

  return {
    node,
    zoomBy,
    open(id) {
      [count, from, isFitted] = [null, null, true];
      image.removeAttribute("src"); // or the last photo would lie under the new outlines
      image.src = photoUrl(id, LARGEST_SIDE);
      drawOutlines();
      drawMarks();
    },
    draw(fresh) {
      count = fresh;
      resize(count.size ?? size);
      clearTimeout(timer);
      drawOutlines();
    },
    dropDrag() {
      from = null;
      drawMarks();
    },
  };
}
