// Searching and browsing the catalog. The address holds the choice, so that it can be shared and gone back to.
"use strict";

const FACETS = ["domain", "owner", "kind", "state"];
const WEIGHTS = { name: 16, term: 8, tag: 8, column: 4, description: 2 };
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[_\s]+/g, " ").toLowerCase().trim();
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
const worth = ({ text, also, weight }, word) => (text.includes(word) ? weight : also.includes(word) ? 1 : 0);

// Every word has to be somewhere. Zero means that one is not.
function relevance({ parts }, words) {
  const best = words.map((word) => Math.max(...parts.map((each) => worth(each, word))));
  const exact = Math.max(0, ...parts.filter(({ text }) => text === words.join(" ")).map((each) => each.weight));
  return best.includes(0) ? 0 : best.reduce((sum, each) => sum + each, 1 + exact * words.length);
}

// Shows the columns and terms that match best.
function showHits({ parts }, words) {
  const hits = parts.filter(({ part }) => part.parentNode.matches(".hits"));
  const fit = (hit) => words.reduce((sum, word) => sum + Math.min(worth(hit, word), 2), 0);
  const best = Math.max(1, ...hits.map(fit));
  const shown = hits.filter((hit) => fit(hit) === best).slice(0, 8);
  for (const hit of hits) hit.part.hidden = !shown.includes(hit);
}

function update() {
  const words = fold(search.value).split(" ").filter(Boolean);
  const fits = ({ item }, but) => FACETS.every((f) => f === but || !chosen.has(f) || chosen.get(f) === item.dataset[f]);
  for (const table of tables) table.rank = relevance(table, words);
  const matching = tables.filter((table) => table.rank);
  const shown = matching.filter((table) => fits(table)).sort((one, other) => other.rank - one.rank);
  for (const table of shown) showHits(table, words);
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
  const buttons = [...new Set(tables.map(({ item }) => item.dataset[name]))].sort().map((value) => {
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
  if (search.value) stops()[1]?.click();
};
document.addEventListener("keydown", (event) => {
  const [step, at] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], stops().indexOf(event.target)];
  if (!step || at < 0) return;
  event.preventDefault();
  stops()[at + step]?.focus();
});
update();
