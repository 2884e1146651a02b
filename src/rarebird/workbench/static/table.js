// The table of rows. The server pages, sorts and filters; the address bar remembers how.

import { attempt, filler, get, on } from "./api.js";

export const card = document.querySelector("#rows");
const holder = card.querySelector(".table-holder");
const filters = card.querySelector("form");
const fill = filler(holder);
const query = Object.fromEntries(new URLSearchParams(location.search));

export async function refresh() {
  const left = holder.querySelector(".scroll")?.scrollLeft ?? 0;
  if (!(await fill(get(card.dataset.url, query)))) return;
  holder.querySelector(".scroll")?.scrollTo({ left });
  card.dispatchEvent(new Event("refreshed"));
}

function ask(changes) {
  Object.assign(query, { page: "" }, changes);
  for (const name in query) if (query[name] === "") delete query[name];
  history.replaceState(null, "", `?${new URLSearchParams(query)}`);
  return attempt(card, refresh);
}

on(holder, "click", "[data-page]", (button) => ask({ page: button.dataset.page }));
on(holder, "change", "input[name=page]", (input) => ask({ page: parseInt(input.value) || 1 }));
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
