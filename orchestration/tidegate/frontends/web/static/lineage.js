// Draws GRAPH in layers: all of it, what leads to and from one table, or what leads to and from one column.
"use strict";

const [MARGIN, ROW, SPACE] = [16, 24, 14];
const SVG = "http://www.w3.org/2000/svg";
const frame = byId("graph");
const centre = frame.dataset.focus;
const known = new Map(GRAPH.nodes.map((node) => [node.id, node]));
const place = (node, column) => JSON.stringify([node, column || null]);
const mean = (numbers) => numbers.reduce((sum, each) => sum + each, 0) / numbers.length;

function link(from, out, to, into, direct = true) {
  return { from, out, to, into, direct, ends: [place(from, out), place(to, into)] };
}

// Returns the links upstream and downstream of some places.
function reach(links, starts) {
  const found = new Set();
  for (const side of [0, 1]) {
    const next = new Map(links.map((each) => [each.ends[side], []]));
    for (const each of links) next.get(each.ends[side]).push(each);
    const seen = new Set(starts);
    for (const at of seen) {
      for (const each of next.get(at) ?? []) {
        found.add(each);
        seen.add(each.ends[1 - side]);
      }
    }
  }
  return [...found];
}

function choose(column, indirect) {
  const every = column
    ? GRAPH.links.map((each) => link(...each)).filter((each) => indirect || each.direct)
    : GRAPH.edges.map(([from, to]) => link(from, null, to, null));
  const links = centre ? reach(every, [place(centre, column)]) : every;
  const starts = centre ? [[centre, column]] : GRAPH.nodes.map(({ id }) => [id]);
  const boxes = new Map();
  for (const [id, name] of [...starts, ...links.flatMap(({ from, out, to, into }) => [[from, out], [to, into]])]) {
    if (!boxes.has(id)) boxes.set(id, { node: known.get(id), columns: [], before: [], after: [] });
    if (name && !boxes.get(id).columns.includes(name)) boxes.get(id).columns.push(name);
  }
  for (const { node, columns } of boxes.values()) columns.sort((a, b) => node.columns.indexOf(a) - node.columns.indexOf(b));
  return { boxes, links };
}

// Gives each box a layer. A link that skips layers gets a place in each, so that it runs through no box.
function intoLayers(boxes, links) {
  const depth = (id) => {
    const box = boxes.get(id);
    if (box.layer === undefined) {
      // Builds of different code can make a circle, which this ends.
      box.layer = 0;
      box.layer = Math.max(-1, ...links.filter((each) => each.to === id).map((each) => depth(each.from))) + 1;
    }
    return box.layer;
  };
  const layers = [];
  const put = (box) => (layers[box.layer] ??= []).push(box);
  for (const id of boxes.keys()) depth(id);
  for (const [id, box] of [...boxes].sort(([, one], [, other]) => other.layer - one.layer)) {
    const readers = links.filter((each) => each.from === id).map((each) => boxes.get(each.to).layer);
    if (readers.length) box.layer = Math.max(box.layer, Math.min(...readers) - 1);
    put(box);
  }
  const bends = new Map();
  for (const each of links) {
    each.way = [boxes.get(each.from)];
    for (let layer = each.way[0].layer + 1; layer < boxes.get(each.to).layer; layer++) {
      const key = `${layer} ${each.ends[0]}`;
      if (!bends.has(key)) put(bends.set(key, { layer, before: [], after: [], columns: [] }).get(key));
      each.way.push(bends.get(key));
    }
    each.way.push(boxes.get(each.to));
    each.way.slice(1).forEach((box, index) => {
      box.before.push(each.way[index]);
      each.way[index].after.push(box);
    });
  }
  return layers.filter(Boolean);
}

// Moves each box towards its neighbours, back and forth, and returns the height that they take.
function arrange(layers) {
  const settle = (layer, side) => {
    layer.forEach((box, index) => {
      const near = box[side].filter((other) => other.y !== undefined).map((other) => other.y + other.height / 2);
      box.wish = near.length ? mean(near) - box.height / 2 : (box.y ?? index);
    });
    layer.sort((one, other) => one.wish + one.height / 2 - other.wish - other.height / 2);
    let floor = -Infinity;
    for (const box of layer) {
      box.y = Math.max(box.wish, floor);
      floor = box.y + box.height + SPACE;
    }
    const pushed = mean(layer.map((box) => box.y - box.wish));
    for (const box of layer) box.y -= pushed;
  };
  for (let round = 0; round < 4; round++) {
    for (const layer of layers) settle(layer, "before");
    for (const layer of [...layers].reverse()) settle(layer, "after");
  }
  const top = Math.min(...layers.flat().map((box) => box.y));
  for (const box of layers.flat()) box.y += MARGIN - top;
  return Math.max(...layers.flat().map((box) => box.y + box.height)) + MARGIN;
}

function drawBox({ node, columns }, column) {
  const part = (hash, className, ...children) =>
    element(node.page ? "a" : "div", { className, ...(node.page && { href: `${node.page}#${hash}` }) }, ...children);
  const name = node.name.split(/(?<=_)(?!_)/).flatMap((piece) => [piece, element("wbr")]);
  const about = node.state ? element("i", { className: node.tone }, node.state) : node.owner;
  const rows = columns.map((each) => {
    const row = part(new URLSearchParams({ column: each }), "column", each);
    row.classList.toggle("focus", node.id === centre && each === column);
    return Object.assign(row, { title: each });
  });
  const below = element("small", {}, node.kind, ...(about ? [" · ", about] : []));
  const head = part("lineage", "head", element("b", {}, ...name), below);
  return element("div", { className: `node ${node.kind}${node.id === centre ? " focus" : ""}` }, head, ...rows);
}

function drawLink(each, width) {
  const level = ({ y, height, columns }, name) =>
    y + (name ? height - (columns.length - columns.indexOf(name) - 0.5) * ROW : height / 2);
  let [x, y] = [each.way[0].x + width, level(each.way[0], each.out)];
  let course = `M${x},${y}`;
  for (const box of each.way.slice(1)) {
    const [middle, next] = [(x + box.x) / 2, level(box, box.node && each.into)];
    course += `C${middle},${y} ${middle},${next} ${box.x},${next}${box.node ? "" : `h${width}`}`;
    [x, y] = [box.x + width, next];
  }
  const path = document.createElementNS(SVG, "path");
  path.setAttribute("d", `${course}m-5,-3l4,3l-4,3`);
  path.classList.toggle("indirect", !each.direct);
  return path;
}

function draw() {
  const column = centre && byId("follow").value;
  if (centre) byId("indirect").hidden = !column;
  const { boxes, links } = choose(column, centre && byId("indirect").control.checked);
  if (!boxes.size) return;
  const layers = intoLayers(boxes, links);
  const step = Math.max(140, Math.min(230, (frame.clientWidth - 2 * MARGIN) / (layers.length - 0.2)));
  const width = Math.floor(step * 0.8);
  const lines = document.createElementNS(SVG, "svg");
  const canvas = element("div", { className: "canvas" }, lines);
  frame.replaceChildren(canvas);
  layers.forEach((layer, index) => layer.forEach((box) => (box.x = MARGIN + index * step)));
  for (const box of layers.flat().filter(({ node }) => node)) {
    box.drawn = canvas.appendChild(drawBox(box, column));
    Object.assign(box.drawn.style, { left: `${box.x}px`, width: `${width}px` });
  }
  for (const box of layers.flat()) box.height = box.drawn?.offsetHeight ?? 0;
  canvas.style.height = `${arrange(layers)}px`;
  canvas.style.width = `${Math.floor(2 * MARGIN + (layers.length - 1) * step + width)}px`;
  for (const each of links) each.drawn = lines.appendChild(drawLink(each, width));
  const light = (lit) => links.forEach((each) => each.drawn.classList.toggle("lit", lit.includes(each)));
  for (const [id, box] of boxes) {
    box.drawn.style.top = `${box.y}px`;
    const own = () => light(reach(links, (column ? box.columns : [null]).map((name) => place(id, name))));
    for (const event of ["pointerenter", "focusin"]) box.drawn.addEventListener(event, own);
    for (const event of ["pointerleave", "focusout"]) box.drawn.addEventListener(event, () => light([]));
  }
  if (centre) frame.scrollLeft = boxes.get(centre).x + width / 2 - frame.clientWidth / 2;
  const unsure = [...boxes.values()].map(({ node }) => node).filter((node) => column && node.unknown);
  byId("graph-note").textContent = unsure.map((node) => `The columns of ${node.name} are not traced: ${node.unknown}.`).join(" ");
}

function followAddress() {
  const column = new URLSearchParams(location.hash.slice(1)).get("column");
  if (centre && (column !== null || location.hash === "#lineage")) byId("follow").value = column ?? "";
  draw();
  if (centre && column !== null) byId("lineage").scrollIntoView();
}

if (centre) {
  byId("indirect").control.onchange = draw;
  byId("follow").onchange = ({ target }) => {
    history.replaceState(null, "", `#${target.value ? new URLSearchParams({ column: target.value }) : "lineage"}`);
    draw();
  };
}
let drawnAt = innerWidth;
// A phone changes its height as it scrolls, which must not throw the reader back.
addEventListener("resize", () => {
  if (drawnAt !== innerWidth) draw();
  drawnAt = innerWidth;
});
addEventListener("hashchange", followAddress);
followAddress();
