// What every page does. Text from the project only ever goes into text nodes, never into markup.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

const fold = (text) => text.normalize("NFKD").replace(/[\p{M}"`]/gu, "").replace(/[_\s]+/g, " ").toLowerCase().trim();

// How well `table.column` fits what is sought, all folded: 2 if wholly, even after a schema, and 1 if in part.
function qualified(sought, table, column) {
  if (`.${sought}`.endsWith(`.${table}.${column}`)) return 2;
  const [own, its] = sought.split(".").slice(-2);
  return Number(table.includes(own) && column.includes(its));
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function tellAge() {
  const minutes = Math.floor((Date.now() - Date.parse(byId("made").dataset.at)) / 60000);
  const [length, unit] = minutes >= 2880 ? [1440, "day"] : minutes >= 120 ? [60, "hour"] : [1, "minute"];
  const ago = new Intl.RelativeTimeFormat("en").format(-Math.floor(minutes / length), unit);
  const isOld = minutes >= 1440;
  byId("ago").textContent = minutes > 0 ? ` (${ago}${isOld ? ", so it may be out of date" : ""})` : "";
  byId("made").classList.toggle("old", isOld);
}

function labelStackedCells() {
  for (const table of all("table.stack")) {
    const heads = all("thead th", table).map((head) => head.textContent);
    for (const cell of all("tbody td", table)) {
      cell.dataset.head = heads[cell.cellIndex];
      cell.classList.toggle("blank", !cell.textContent.trim() && !cell.querySelector("i"));
    }
  }
}

// The calendar is one tab stop, and the arrow keys move within it.
function driveCalendar(calendar) {
  const cells = all("button", calendar);
  const tell = (cell) => (byId("picked").textContent = cell.ariaLabel);
  const pick = (cell) => {
    for (const other of cells) other.tabIndex = other === cell ? 0 : -1;
    tell(cell);
  };
  cells.forEach((cell, index) => {
    const across = Number(cell.parentNode.style.getPropertyValue("--across"));
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across };
    cell.onfocus = cell.onclick = () => pick(cell);
    cell.onpointerenter = () => tell(cell);
    cell.onkeydown = (event) => {
      if (!(event.key in steps)) return;
      event.preventDefault();
      cells[index + steps[event.key]]?.focus();
    };
  });
  pick(cells.at(-1));
  calendar.scrollLeft = calendar.scrollWidth;
}

function driveChart(chart) {
  const points = all(".point", chart);
  const output = chart.querySelector("output");
  let at = points.length - 1;
  const tell = (index) => {
    at = Math.max(0, Math.min(index, points.length - 1));
    output.value = points[at].dataset.said;
  };
  points.forEach((point, index) => (point.onpointerenter = () => tell(index)));
  chart.tabIndex = 0;
  chart.onfocus = () => tell(at);
  chart.onblur = chart.onmouseleave = () => (output.value = "");
  chart.onkeydown = (event) => tell(at + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0));
}

function unfold() {
  const target = document.querySelector("details:target");
  if (target) target.open = true;
}

function markSection() {
  const links = all(".sections a");
  const passed = links.filter((link) => byId(link.hash.slice(1)).getBoundingClientRect().top < 120);
  for (const link of links) link.classList.toggle("here", link === (passed.at(-1) ?? links[0]));
}

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input, select")) {
    event.preventDefault();
    byId("search").focus();
  }
});
document.addEventListener("scroll", markSection, { passive: true });
// What is folded on a screen could never be opened on paper.
addEventListener("beforeprint", () => {
  const folded = all("details:not([open])");
  for (const each of folded) each.open = true;
  addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)), { once: true });
});
addEventListener("hashchange", unfold);
unfold();
setInterval(tellAge, 60000);
tellAge();
markSection();
labelStackedCells();
all("#calendar").forEach(driveCalendar);
all(".chart").forEach(driveChart);
for (const here of all(".top [aria-current]")) here.parentNode.scrollLeft = here.offsetLeft - innerWidth / 2;
