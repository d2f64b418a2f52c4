"use strict";

// The filters and the Copy buttons. served.js or saved.js follows, and defines applyFilters.

// A saved file has a form on several of its pages, of which one is shown.
const filters = () => [...document.querySelectorAll(".filters")].find((form) => form.offsetParent);
const chosenFilters = () => [...new FormData(filters())].filter(([, value]) => value);

document.addEventListener("click", (event) => {
  const shortcut = event.target.closest("[data-facet]");
  const copy = event.target.closest(".command button");
  if (shortcut) {
    event.preventDefault();
    const { facet, value } = shortcut.dataset;
    const menu = filters().elements[facet];
    menu.value = menu.value === value ? "" : value;
    applyFilters();
  } else if (copy) {
    // navigator.clipboard does not exist on plain HTTP beyond loopback.
    getSelection().selectAllChildren(copy.previousElementSibling);
    if (document.execCommand("copy")) {
      getSelection().removeAllRanges();
      copy.textContent = "Copied";
      setTimeout(() => (copy.textContent = "Copy"), 1500);
    }
  }
});

let typing;
document.addEventListener("input", (event) => {
  if (!event.target.closest(".filters")) return;
  clearTimeout(typing);
  typing = setTimeout(applyFilters, 150);
});
document.addEventListener("submit", (event) => event.preventDefault());
