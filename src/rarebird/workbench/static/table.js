// The table of rows. The server pages, sorts and filters; the address bar remembers how.

import { attempt, filler, get, on } from "./api.js";

export const card = document.querySelector("#rows");
const holder = card.querySelector(".table-holder");
const filters = card.querySelector("form");
const fill = filler(holder);
export const query = Object.fromEntries(new URLSearchParams(location.search));

export async function refresh() {
  const left = holder.querySelector(".scroll")?.scrollLeft ?? 0;
  if (!(await fill(get(card.dataset.url, query)))) return;
  holder.querySelector(".scroll")?.scrollTo({ left });
  card.dispatchEvent(new Event("refreshed"));
}

export function remember(changes) {
  Object.assign(query, changes);
  for (const name in query) if (query[name] === "") delete query[name];
  history.replaceState(null, "", `?${new URLSearchParams(query)}`);
}

export function ask(changes) {
  remember({ page: "", ...changes });
  return attempt(card, refresh);
}

// Goes back to an earlier copy of `query`. The caller redraws.
export function recall(earlier) {
  for (const name in query) delete query[name];
  remember(earlier);
  for (const field of filters.elements) field.value = query[field.name] ?? field.options?.[0].value ?? "";
}

// Calls `turn` with the name of a pager below `root`, and the page that it asks for.
export function onPaging(root, turn) {
  const asked = (control, page) => turn(control.closest("[data-pager]").dataset.pager, page);
  on(root, "click", "[data-page]", (button) => asked(button, button.dataset.page));
  on(root, "change", "[data-pager] input", (input) => asked(input, parseInt(input.value) || 1));
}

onPaging(holder, (_, page) => ask({ page }));
on(holder, "click", "[data-sort]", (button) => {
  const { sort } = button.dataset;
  ask({ sort, descending: button.parentElement.ariaSort === "ascending" ? "true" : "" });
});

let typing;
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", (event) => {
  clearTimeout(typing);
  const pause = event.target.type === "search" ? 120 : 0;
  typing = setTimeout(() => ask(Object.fromEntries(new FormData(filters))), pause);
});
