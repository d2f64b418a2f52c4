// A saved file has every row and no server to ask, so it filters as site_page.py and
// run_search.py do.

const all = (selector, within = filters().closest(".page")) => [...within.querySelectorAll(selector)];
const tagsOf = (row) => JSON.parse(row.dataset.tags);

// Returns a test of whether a row's own terms fit the filters.
function fitting(chosen) {
  const { q = "", since = "", until = "9999", ...facets } = chosen;
  const { quotes } = filters().dataset;
  const quoted = new RegExp(`^[${quotes}]+|[${quotes}]+$`, "g");
  const words = q.toLowerCase().split(/\s+/).map((word) => word.replace(quoted, ""));
  const tags = Object.entries(facets).map((pair) => pair.join("="));
  const inPeriod = ({ day }) => !day || (since <= day && day <= until);
  return (row) =>
    inPeriod(row.dataset) &&
    words.every((word) => row.dataset.text.includes(word)) &&
    tags.every((tag) => tagsOf(row).includes(tag));
}

// A problem stays if one of its consequences fits.
const stays = (row, fits) => fits(row) || all("[data-tags]", row).some(fits);

function applyFilters() {
  const chosen = Object.fromEntries(chosenFilters());
  const fits = fitting(chosen);
  for (const row of all("[data-tags]")) row.hidden = !stays(row, fits);
  const used = new Set(all(":is(.open-alerts, .workflows) [data-tags]").filter(fits).flatMap(tagsOf));
  for (const source of all(".source")) source.hidden &&= !used.has(tagsOf(source)[0]);
  for (const card of all(".card:has([data-tags])")) {
    card.querySelector(".blank").hidden = !!card.querySelector("[data-tags]:not([hidden])");
  }
  for (const shortcut of all("[data-facet]")) {
    const { facet, value } = shortcut.dataset;
    const wouldFit = fitting({ ...chosen, [facet]: value });
    const rows = all(facet === "state" ? ".workflows [data-tags]" : ".open-alerts .problem");
    const count = rows.filter((row) => stays(row, wouldFit)).length;
    shortcut.querySelector("b").textContent = count.toLocaleString("en");
    shortcut.classList.toggle("none", !count);
  }
}

function showTitle() {
  const page = document.querySelector(".page:target") ?? document.getElementById("site");
  document.title = page.firstElementChild.dataset.title;
}

addEventListener("hashchange", showTitle);
addEventListener("load", showTitle);
