// Searching and browsing the catalog. The address holds the choice, so that it can be shared and gone back to.
"use strict";

const FACETS = ["state", "kind", "owner", "domain"];
const WEIGHTS = { name: 16, term: 8, tag: 8, column: 4, description: 2 };
const chosen = new URLSearchParams(location.search);
const search = byId("search");
const tables = all("#results > li").map((item) => ({
  item,
  parts: all("[data-in]", item).map((part) => ({
    part,
    text: fold(part.textContent),
    also: fold(part.dataset.also ?? ""),
    weight: WEIGHTS[part.dataset.in],
  })),
}));
let namesColumn = false;
const worth = ({ text, also, weight }, word) => (text.includes(word) ? weight : also.includes(word) ? 1 : 0);

// Every word has to be somewhere. Zero means that one is not.
function relevance({ parts }, words) {
  const best = words.map((word) => Math.max(...parts.map((each) => worth(each, word))));
  const exact = Math.max(0, ...parts.filter(({ text }) => text === words.join(" ")).map((each) => each.weight));
  return best.includes(0) ? 0 : best.reduce((sum, each) => sum + each, 1 + exact * words.length);
}

// How well each part fits `table.column`. A table's name is its first part.
const asColumn = ({ parts }, sought) => (hit) =>
  hit.part.dataset.in === "column" ? qualified(sought, parts[0].text, hit.text) : 0;

// Shows the columns and terms that match best.
function showHits({ parts }, fit) {
  const hits = parts.filter(({ part }) => part.parentNode.matches(".hits"));
  const best = Math.max(1, ...hits.map(fit));
  const shown = hits.filter((hit) => fit(hit) === best).slice(0, 8);
  for (const hit of hits) hit.part.hidden = !shown.includes(hit);
}

function update() {
  const sought = fold(search.value);
  const words = sought.split(" ").filter(Boolean);
  const fits = ({ item }, but) => FACETS.every((f) => f === but || !chosen.has(f) || chosen.get(f) === item.dataset[f]);
  for (const table of tables) table.rank = sought.includes(".") ? Math.max(...table.parts.map(asColumn(table, sought))) : 0;
  namesColumn = tables.some((table) => table.rank);
  if (!namesColumn) for (const table of tables) table.rank = relevance(table, words);
  const matching = tables.filter((table) => table.rank);
  const shown = matching.filter((table) => fits(table)).sort((one, other) => other.rank - one.rank);
  const byWords = (hit) => words.reduce((sum, word) => sum + Math.min(worth(hit, word), 2), 0);
  for (const table of shown) showHits(table, namesColumn ? asColumn(table, sought) : byWords);
  byId("results").replaceChildren(...shown.map(({ item }) => item));
  for (const button of all("#facets button")) {
    const { name, value } = button;
    const count = matching.filter((table) => fits(table, name) && table.item.dataset[name] === value).length;
    button.lastChild.textContent = count;
    button.ariaPressed = String(chosen.get(name) === value);
    button.classList.toggle("none", !count);
  }
  const narrowed = words.length || FACETS.some((facet) => chosen.has(facet));
  const said = shown.length ? `${shown.length} of ${tables.length} tables. ` : "No table matches. ";
  byId("found").replaceChildren(...(narrowed ? [said, element("a", { href: "index.html" }, "Show all")] : []));
  history.replaceState(null, "", String(chosen) ? `?${chosen}` : location.pathname);
}

function choose(name, value) {
  if (value) chosen.set(name, value);
  else chosen.delete(name);
  update();
}

for (const name of FACETS) {
  // States keep the order of the list, where the worst is first.
  const inOrder = name === "state" ? () => 0 : new Intl.Collator("en", { numeric: true }).compare;
  const buttons = [...new Set(tables.map(({ item }) => item.dataset[name]))].sort(inOrder).map((value) => {
    const onclick = () => choose(name, chosen.get(name) === value ? null : value);
    return element("button", { name, value, onclick }, value, " ", element("small"));
  });
  const group = { className: "facet", role: "group", ariaLabel: name };
  byId("facets").append(element("div", group, element("h2", {}, name), ...buttons));
}

const stops = () => [search, ...all("#results h2 a")];
search.value = chosen.get("q") ?? "";
search.oninput = () => choose("q", search.value);
byId("finder").onsubmit = (event) => {
  event.preventDefault();
  if (search.value) (namesColumn ? all("#results .hits a:not([hidden])")[0] : stops()[1])?.click();
};
document.addEventListener("keydown", (event) => {
  const [step, at] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], stops().indexOf(event.target)];
  if (!step || at < 0) return;
  event.preventDefault();
  stops()[at + step]?.focus();
});
update();
