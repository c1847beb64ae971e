// The canvas of a map or a network: zoom, pan, hover, click, and a box to select with. Python decides what they mean.

const MANY_POINTS = 4000; // From here on, points are written straight into the canvas's pixels.
const REACH_PIXELS = 9;
const DOUBLE_CLICK_MILLISECONDS = 250;

const bytesOf = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

function attach(holder, send) {
  const canvas = holder.querySelector("canvas");
  const tip = holder.querySelector(".wb-tip");
  const pen = canvas.getContext("2d");
  let scene, points, codes, image, drag, clicking;
  let [width, height, hovered, isQueued, isFitted] = [0, 0, -1, false, true];
  let [zoom, left, top] = [1, 0, 0];

  const x = (index) => points[2 * index] * zoom + left;
  const y = (index) => top - points[2 * index + 1] * zoom;
  const placeOf = ({ offsetX, offsetY }) => [(offsetX - left) / zoom, (top - offsetY) / zoom];
  const radius = (index) => scene.radii[index] ?? (codes.length > 600 ? 2.5 : 4.5);
  const tint = (name) => ((tip.style.outlineColor = `var(--wb-${name})`), getComputedStyle(tip).outlineColor);

  function fit() {
    const [low, high] = [[Infinity, Infinity], [-Infinity, -Infinity]];
    points.forEach((value, at) => {
      low[at % 2] = Math.min(low[at % 2], value);
      high[at % 2] = Math.max(high[at % 2], value);
    });
    zoom = Math.min((width - 90) / (high[0] - low[0] || 1), (height - 70) / (high[1] - low[1] || 1));
    if (scene.radii.length) zoom = Math.min(zoom, 110);
    [left, top] = [(width - (low[0] + high[0]) * zoom) / 2, (height + (low[1] + high[1]) * zoom) / 2];
    isFitted = true;
    redraw();
  }

  function move(factor, aboutX, aboutY, byX = 0, byY = 0) {
    [zoom, left, top] = [zoom * factor, aboutX + (left - aboutX) * factor + byX, aboutY + (top - aboutY) * factor + byY];
    isFitted = false;
    redraw();
  }

  function redraw() {
    if (!isQueued) requestAnimationFrame(draw);
    isQueued = true;
  }

  function draw() {
    isQueued = false;
    if (!width) return;
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    const [text, accent, card] = ["text", "accent", "card"].map(tint);
    const lit = hovered < 0 ? scene.marked : [hovered];
    drawLinks(scene.edges, "#8891a04d", 1);
    drawLinks(scene.edges.filter((edge) => edge.some((end) => lit.includes(end))), accent, 1.3);
    drawLinks(scene.path.slice(1).map((end, step) => [scene.path[step], end]), tint("bad"), 3, false);
    if (codes.length > MANY_POINTS) drawPixels();
    else codes.forEach((code, index) => (disc(index, 0), (pen.fillStyle = scene.palette[code]), pen.fill()));
    [pen.strokeStyle, pen.lineWidth] = [text, 2];
    for (const index of [...scene.marked, ...lit]) disc(index, 2.5), pen.stroke();
    drawLabels(text, card, lit);
    const box = drag?.box ?? scene.region;
    if (box?.length) {
      const frame = [box[0] * zoom + left, top - box[1] * zoom, (box[2] - box[0]) * zoom, (box[1] - box[3]) * zoom];
      [pen.strokeStyle, pen.fillStyle, pen.lineWidth] = [accent, "#5b6ee11f", 1.5];
      pen.fillRect(...frame);
      pen.strokeRect(...frame);
    }
  }

  function disc(index, margin) {
    pen.beginPath();
    pen.arc(x(index), y(index), radius(index) + margin, 0, 2 * Math.PI);
  }

  function drawLinks(links, colour, thickness, hasHeads = scene.isDirected) {
    [pen.strokeStyle, pen.lineWidth] = [colour, thickness];
    for (const [from, to] of links) {
      const angle = Math.atan2(y(to) - y(from), x(to) - x(from));
      const back = (length, turn) => [x(to) - length * Math.cos(angle + turn), y(to) - length * Math.sin(angle + turn)];
      const head = back(radius(to) + 1, 0);
      pen.beginPath();
      pen.moveTo(x(from), y(from));
      pen.lineTo(...head);
      for (const turn of hasHeads ? [-2.5, 2.5] : []) {
        pen.moveTo(...head);
        pen.lineTo(...back(radius(to) + 7, turn / (radius(to) + 7)));
      }
      pen.stroke();
    }
  }

  function drawPixels() {
    if (image?.width !== canvas.width || image.height !== canvas.height) image = new ImageData(canvas.width, canvas.height);
    const pixels = new Uint32Array(image.data.buffer).fill(0);
    const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    const inks = new Uint32Array(Uint8Array.from(scene.palette.flatMap((colour) => [...channels(colour), 255])).buffer);
    const [ratio, columns, rows] = [devicePixelRatio, image.width, image.height];
    const side = Math.round(ratio * (isFitted && codes.length > 5 * MANY_POINTS ? 2 : 3));
    for (let index = 0; index < codes.length; index++) {
      const [column, row] = [(x(index) * ratio - side / 2) | 0, (y(index) * ratio - side / 2) | 0];
      if (column < 0 || row < 0 || column + side > columns || row + side > rows) continue;
      for (let line = row; line < row + side; line++)
        for (let at = line * columns + column, end = at + side; at < end; at++) pixels[at] = inks[codes[index]];
    }
    pen.putImageData(image, 0, 0);
  }

  function drawLabels(colour, halo, lit) {
    Object.assign(pen, { font: "11.5px Inter, system-ui, sans-serif", textAlign: "center", lineJoin: "round" });
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [colour, halo, 3];
    const taken = [];
    const isFirst = ([index]) => lit.includes(index) || scene.path.includes(index);
    for (const [index, label] of scene.labels.toSorted((a, b) => isFirst(b) - isFirst(a))) {
      if (x(index) < 0 || x(index) > width || y(index) < 0 || y(index) > height) continue;
      const half = pen.measureText(label).width / 2 + 6;
      const middle = Math.min(Math.max(x(index), half), width - half);
      const isFree = (at) => taken.every((other) => Math.abs(other[0] - middle) > other[2] + half || Math.abs(other[1] - at) > 20);
      const base = [y(index) - radius(index) - 5, y(index) + radius(index) + 14].slice(0, codes.length < 40 ? 2 : 1).find(isFree);
      if (base === undefined) continue;
      taken.push([middle, base, half]);
      pen.strokeText(label, middle, base);
      pen.fillText(label, middle, base);
    }
  }

  function pointAt({ offsetX, offsetY }) {
    let [best, nearest] = [-1, Infinity];
    for (let index = 0; index < codes.length; index++) {
      const square = (x(index) - offsetX) ** 2 + (y(index) - offsetY) ** 2;
      if (square < nearest) [best, nearest] = [index, square];
    }
    return best >= 0 && nearest <= Math.max(REACH_PIXELS, radius(best) + 2) ** 2 ? best : -1;
  }

  function hover(index) {
    if (index === hovered) return;
    [hovered, tip.hidden, canvas.style.cursor] = [index, true, index < 0 ? "" : "pointer"];
    if (index >= 0) send({ describe: index });
    redraw();
  }

  function showTip({ index, text }) {
    if (index !== hovered) return;
    [tip.textContent, tip.hidden] = [text, false];
    tip.style.left = `${Math.max(0, Math.min(x(index) + 12, width - tip.offsetWidth))}px`;
    tip.style.top = `${y(index) + (y(index) > height / 2 ? -tip.offsetHeight - 12 : 14)}px`;
  }

  const selecting = holder.querySelector("[data-scene=select]");
  canvas.addEventListener("pointerdown", (event) => {
    const isBox = scene.region && (event.shiftKey || selecting.ariaPressed === "true");
    drag = { start: event, last: event, from: isBox && placeOf(event), node: scene.radii.length ? pointAt(event) : -1 };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return hover(pointAt(event));
    drag.hasMoved ||= Math.hypot(event.x - drag.start.x, event.y - drag.start.y) > 3;
    if (!drag.hasMoved) return;
    hover(-1);
    if (drag.from) drag.box = [...drag.from, ...placeOf(event)];
    else if (drag.node >= 0) points.set(placeOf(event), 2 * drag.node);
    else move(1, 0, 0, event.x - drag.last.x, event.y - drag.last.y);
    drag.last = event;
    redraw();
  });
  canvas.addEventListener("pointerup", (event) => {
    const index = drag && !drag.hasMoved ? pointAt(event) : -1;
    if (drag?.box) send({ set: { region: (scene.region = drag.box).map((end) => end.toPrecision(6)).join(",") } });
    if (index >= 0) {
      const isDouble = Boolean(clicking);
      const choose = () => ((clicking = undefined), send({ choose: index, isDouble }));
      clearTimeout(clicking);
      if (isDouble || !scene.isDirected) choose();
      else clicking = setTimeout(choose, DOUBLE_CLICK_MILLISECONDS);
    }
    drag = undefined;
  });
  canvas.addEventListener("pointerleave", () => hover(-1));
  const onWheel = (event) => {
    event.preventDefault();
    hover(-1);
    move(Math.exp(-Math.max(-120, Math.min(event.deltaY, 120)) / 500), event.offsetX, event.offsetY);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  const commands = {
    "+": () => move(1.4, width / 2, height / 2),
    "-": () => move(1 / 1.4, width / 2, height / 2),
    0: fit,
    ArrowLeft: () => move(1, 0, 0, 40, 0),
    ArrowRight: () => move(1, 0, 0, -40, 0),
    ArrowUp: () => move(1, 0, 0, 0, 40),
    ArrowDown: () => move(1, 0, 0, 0, -40),
    select: () => (selecting.ariaPressed = String(selecting.ariaPressed !== "true")),
  };
  holder.addEventListener("click", ({ target }) => commands[target.dataset.scene]?.());
  canvas.addEventListener("keydown", (event) => {
    if (!commands[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    commands[event.key]();
  });

  function resize() {
    if (!holder.clientWidth || (width === holder.clientWidth && height === holder.clientHeight)) return;
    [width, height] = [holder.clientWidth, holder.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    if (isFitted) fit();
    draw();
  }
  const [resizes, themes] = [new ResizeObserver(resize), new MutationObserver(redraw)];
  for (const themed of [document.documentElement, document.body]) themes.observe(themed, { attributes: true });

  return {
    holder,
    showTip,
    show(next) {
      const [isNew, hasMoved] = [next.key !== scene?.key, next.points !== scene?.points];
      [scene, codes] = [next, bytesOf(next.codes)];
      if (hasMoved) [points, hovered, tip.hidden] = [new Float32Array(bytesOf(next.points).buffer), -1, true];
      resize();
      if (isNew) fit();
      resizes.observe(holder);
      draw();
    },
    close: () => [resizes, themes].forEach((observer) => observer.disconnect()),
  };
}

(globalThis.workbenchScene ??= Promise.withResolvers()).resolve(attach);
export default {};
