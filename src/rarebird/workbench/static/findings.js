// The findings. The server pages them, and draws the one that is open.

import { attempt, filler, get, on } from "./api.js";
import { onPaging, query, remember } from "./table.js";

export const card = document.querySelector("#findings");
const holder = card.querySelector(".findings-holder");
const fill = filler(holder);

export const items = () => [...holder.querySelectorAll("[data-finding]")];
export const current = () => holder.querySelector("[data-finding][aria-current]") ?? items()[0];

export async function refresh() {
  const hadFocus = holder.contains(document.activeElement);
  if (!(await fill(get(card.dataset.url, query)))) return;
  if (hadFocus && !holder.contains(document.activeElement)) current()?.focus({ preventScroll: true });
}

function ask(changes) {
  remember({ finding_page: "", ...changes });
  return attempt(card, refresh);
}

export const turn = (page) => ask({ findings_page: page, finding: "", place: "" });

export async function moveTo(item) {
  await ask({ finding: item.dataset.finding, place: items().indexOf(item) });
  current()?.focus({ preventScroll: true });
  current()?.scrollIntoView({ block: "nearest" });
}

export const open = (item) => (item.querySelector("[aria-expanded=true]") ? ask({ finding: "none" }) : moveTo(item));

export const loaded = attempt(card, refresh);

on(holder, "click", "[data-open]", (button) => open(button.closest("[data-finding]")));
on(holder, "click", "[data-kind]", (button) => {
  remember({ kind: button.dataset.kind });
  turn("");
});
onPaging(holder, (pager, page) => (pager === "findings" ? turn(page) : ask({ finding_page: page })));
