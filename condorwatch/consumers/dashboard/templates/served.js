// Keeps a served page up to date. htmx patches it in place, so the focus, a selection and the
// scrolling stay as they are. Rows that can move need an id, from the `key` macro.

const REFRESH_MS = 2000;
const TIMEOUT_MS = 15000;
let newestRequest = 0;

async function refresh() {
  const request = ++newestRequest;
  let current = false;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (request === newestRequest) await patch(page);
    current = response.ok;
  } catch {
    // The server is away, or the answer is not one of our pages. The header says so.
  }
  if (request === newestRequest) document.body.classList.toggle("stale", !current);
}

// A refusal is one of our pages too, and says why there is nothing more to see.
async function patch(page) {
  const text = page.getElementById("content").innerHTML;
  const target = document.getElementById("content");
  const focused = document.activeElement;
  await htmx.swap({ text, target, sourceElement: target, swap: "innerMorph" });
  document.title = page.title;
  // Browsers without moveBefore drop the focus of an element that is moved.
  if (document.activeElement === document.body) focused.focus({ preventScroll: true });
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

function show(address) {
  history.replaceState(null, "", address);
  refresh();
}

function applyFilters() {
  show(`?${new URLSearchParams(chosenFilters())}`);
}

document.addEventListener("click", (event) => {
  const more = event.target.closest(".more a");
  if (!more) return;
  event.preventDefault();
  show(more.href);
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());

// The token is in a cookie by now. Keep it out of bookmarks and shared links.
const address = new URL(location.href);
address.searchParams.delete("token");
history.replaceState(null, "", address);
setTimeout(keepFresh, REFRESH_MS);
