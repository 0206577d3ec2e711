// Draws GRAPH: all of it, or what leads to and from one table or column. The address holds the choice.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const frame = byId("graph");
const ownTable = frame.dataset.focus;
const states = new Map(Object.entries(STATES));
const known = new Map(GRAPH.nodes.map((node) => [node.id, node]));
const place = (node, column) => JSON.stringify([node, column || null]);
let [centre, scale] = [ownTable, 1];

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

// No name is cut, since long ones often differ only in a few letters.
const breakable = (name) => name.split(/(?<=_)(?!_)/).flatMap((piece) => [piece, element("wbr")]);

function drawBox({ node, columns }, column) {
  const part = (hash, className, ...children) =>
    element(node.page ? "a" : "div", { className, ...(node.page && { href: `${node.page}#${hash}` }) }, ...children);
  const [state, tone] = states.get(node.id) ?? [];
  const about = state ? element("i", { className: tone }, state) : node.owner;
  const rows = columns.map((each) => {
    const row = part(new URLSearchParams({ column: each }), "column", ...breakable(each));
    row.classList.toggle("focus", node.id === centre && each === column);
    return row;
  });
  const below = element("small", {}, node.kind, ...(about ? [" · ", about] : []));
  const head = part("lineage", "head", element("b", {}, ...breakable(node.name)), below);
  const aim = { className: "aim", href: addressOf(node.id), ariaLabel: `Focus on ${node.name}`, title: "Focus" };
  const className = `node ${node.kind} ${tone ?? ""}${node.id === centre ? " focus" : ""}`;
  return element("div", { className }, head, ...(ownTable ? [] : [element("a", aim, "◎")]), ...rows);
}

function drawLink(each, width) {
  const level = ({ y, height, columns, rows }, name) => y + (name ? rows[columns.indexOf(name)] : height / 2);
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
  byId("indirect").hidden = !column;
  const { boxes, links } = choose(column, centre && byId("indirect").control.checked);
  if (!boxes.size) return;
  const layers = intoLayers(boxes, links);
  const longest = Math.max(...[...boxes.values()].map(({ node }) => node.name.length));
  const step = Math.max(longest > 40 ? 230 : 140, Math.min(230, (frame.clientWidth - 2 * MARGIN) / (layers.length - 0.2)));
  const width = Math.floor(step * 0.8);
  const lines = document.createElementNS(SVG, "svg");
  const canvas = element("div", { className: "canvas" }, lines);
  frame.replaceChildren(element("div", { className: "scaled" }, canvas));
  layers.forEach((layer, index) => layer.forEach((box) => (box.x = MARGIN + index * step)));
  for (const box of layers.flat().filter(({ node }) => node)) {
    box.drawn = canvas.appendChild(drawBox(box, column));
    Object.assign(box.drawn.style, { left: `${box.x}px`, width: `${width}px` });
  }
  for (const box of layers.flat()) {
    box.height = box.drawn?.offsetHeight ?? 0;
    box.rows = box.drawn ? all(".column", box.drawn).map((row) => row.offsetTop + row.offsetHeight / 2) : [];
  }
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
  zoomTo(scale);
  const { x, y, height } = boxes.get(centre) ?? [...boxes].find(([id]) => states.get(id)?.[1] === "bad")?.[1] ?? {};
  const middle = [(x + width / 2) * scale - frame.clientWidth / 2, (y + height / 2) * scale - frame.clientHeight / 2];
  frame.scrollTo(...(x === undefined ? [0, 0] : middle));
  const unsure = [...boxes.values()].map(({ node }) => node).filter((node) => column && node.unknown);
  byId("graph-note").textContent = unsure.map((node) => `The columns of ${node.name} are not traced: ${node.unknown}.`).join(" ");
}

// The point of the graph at `x` and `y` in the frame stays where it is.
function zoomTo(wanted, x = frame.clientWidth / 2, y = frame.clientHeight / 2) {
  const [sheet, before] = [frame.firstChild, scale];
  const [left, top] = [frame.scrollLeft + x, frame.scrollTop + y];
  const canvas = sheet.firstChild;
  scale = Math.max(0.1, Math.min(wanted, 2));
  canvas.style.scale = scale;
  Object.assign(sheet.style, { width: `${canvas.offsetWidth * scale}px`, height: `${canvas.offsetHeight * scale}px` });
  frame.scrollTo((left * scale) / before - x, (top * scale) / before - y);
}

function fit() {
  const canvas = frame.querySelector(".canvas");
  // A large graph is far higher than wide, and would be a thread if all of its height had to fit.
  zoomTo(Math.min(1, frame.clientWidth / canvas.offsetWidth, Math.max(0.4, frame.clientHeight / canvas.offsetHeight)));
}

const addressOf = (id, column) => `#${new URLSearchParams({ ...(!ownTable && { focus: id }), ...(column && { column }) })}`;

// Returns the nodes and columns that have every word, the closest first.
function find(text) {
  const [sought, found] = [fold(text), []];
  const has = (name) => sought.split(" ").every((word) => name.includes(word));
  for (const { id, name, columns } of sought ? GRAPH.nodes : []) {
    const own = fold(name);
    if (has(own)) found.push({ id, name, rank: own === sought ? 0 : 1 });
    for (const column of columns) {
      const closeness = sought.includes(".") ? qualified(sought, own, fold(column)) : Number(has(fold(column)));
      if (closeness) found.push({ id, column, name: `${name}.${column}`, rank: closeness > 1 ? 0 : 2 });
    }
  }
  return found.sort((one, other) => one.rank - other.rank || one.name.length - other.name.length);
}

function showMatches() {
  const text = byId("sought").value;
  const found = find(text);
  const links = found.slice(0, 8).map(({ id, column, name }) => element("a", { href: addressOf(id, column) }, name));
  const rest = found.length ? found.length > 8 && `and ${found.length - 8} more` : text.trim() && "Nothing matches.";
  byId("matches").replaceChildren(...links, ...(rest ? [element("small", {}, rest)] : []));
}

function tellFocus(asked) {
  const { name, page } = known.get(centre) ?? {};
  const everything = element("a", { href: "#" }, "Show everything");
  const said = centre
    ? ["What leads to and from ", element(page ? "a" : "b", page ? { href: page } : {}, name), ". ", everything]
    : [asked ? `${asked} is not in this graph. ` : "", `${known.size} tables, models and readers.`];
  byId("focused").replaceChildren(...said);
  byId("matches").replaceChildren();
}

function followAddress(event) {
  const asked = new URLSearchParams(location.hash.slice(1));
  const column = asked.get("column");
  // On a table's page, the other places are its sections.
  if (ownTable && event && column === null && location.hash !== "#lineage") return;
  centre = ownTable || (known.has(asked.get("focus")) ? asked.get("focus") : "");
  const columns = (known.get(centre)?.columns ?? []).map((name) => new Option(name, name, false, name === column));
  byId("follow").replaceChildren(new Option("the whole table", ""), ...columns);
  byId("following").hidden = !columns.length;
  if (!ownTable) tellFocus(asked.get("focus"));
  draw();
  if (ownTable && column !== null) byId("lineage").scrollIntoView();
}

byId("indirect").control.onchange = draw;
byId("follow").onchange = ({ target }) => {
  history.replaceState(null, "", ownTable && !target.value ? "#lineage" : addressOf(centre, target.value));
  draw();
};
byId("smaller").onclick = () => zoomTo(scale / 1.25);
byId("larger").onclick = () => zoomTo(scale * 1.25);
byId("fit").onclick = fit;
// A touchpad's pinch comes as this too.
frame.onwheel = (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  const { left, top } = frame.getBoundingClientRect();
  zoomTo(scale * 0.998 ** event.deltaY, event.clientX - left, event.clientY - top);
};
frame.onpointermove = ({ pointerType, buttons, movementX, movementY }) => {
  if (pointerType === "mouse" && buttons === 1) frame.scrollBy(-movementX, -movementY);
};
if (!ownTable) {
  byId("sought").oninput = showMatches;
  byId("find").onsubmit = (event) => {
    event.preventDefault();
    showMatches();
    byId("matches").querySelector("a")?.click();
  };
}
let drawnAt = innerWidth;
// A phone changes its height as it scrolls, which must not throw the reader back.
addEventListener("resize", () => {
  if (drawnAt !== innerWidth) draw();
  drawnAt = innerWidth;
});
addEventListener("beforeprint", () => frame.style.setProperty("--printed", Math.min(1, 600 / frame.firstChild.offsetWidth)));
addEventListener("hashchange", followAddress);
followAddress();
