// Reviewing a detection: opening a row, marking rows and findings, and moving the threshold.

import { attempt, filler, get, on, post } from "./api.js";
import * as findings from "./findings.js";
import { ask, card, query, recall, refresh } from "./table.js";

const $ = (selector) => document.querySelector(selector);
const url = $("[data-run]").dataset.run;
const panel = $("#row-panel");
const fillPanel = filler(panel);
const beside = matchMedia("(min-width: 1000px)");
let openRow = null;

const tableRows = () => [...card.querySelectorAll("tbody[data-row]")];
const tableRow = (row) => card.querySelector(`tbody[data-row="${row}"]`);

function highlight() {
  for (const each of tableRows()) each.ariaCurrent = each.dataset.row === openRow ? "true" : null;
}

function open(row) {
  openRow = row;
  highlight();
  panel.classList.add("open");
  return attempt(card, () => fillPanel(get(`${url}/rows/${row}`)));
}

function close() {
  panel.classList.remove("open");
  if (panel.contains(document.activeElement)) tableRow(openRow)?.focus();
}

function moveTo(line) {
  if (!line) return;
  line.focus();
  openRow = line.dataset.row;
  if (beside.matches) open(openRow);
  else highlight();
}

let toastTimer;
const undoable = [];

function announce(text, hasFailed = false) {
  $("#marked").textContent = text;
  $(".toast").classList.toggle("failed", hasFailed);
  $("#undo").hidden = !text || hasFailed || !undoable.length;
  clearTimeout(toastTimer);
  if (text && !hasFailed) toastTimer = setTimeout(() => announce(""), 8000);
}

// Changes are saved in order, and nothing is shown as done until it is saved.
let saving = Promise.resolve();

// Resolves to the server's answer, or to null if the change was not saved.
function save(path, change) {
  saving = saving.then(() =>
    post(`${url}/${path}`, change).catch((error) => {
      announce(`Not saved. ${error.message}`, true);
      return null;
    }),
  );
  return saving;
}

// Re-ranking follows, and one pass may serve several changes.
let unsettled = 0;
let isAdjusting = false;

function settle() {
  unsettled += 1;
  $("#working").textContent = "Updating…";
  return attempt(card, async () => {
    try {
      await post(`${url}/settle`);
    } finally {
      unsettled -= 1;
      if (!unsettled) $("#working").textContent = "";
    }
    if (unsettled) return;
    await Promise.all([refresh(), findings.refresh(), refreshParts()]);
    if (openRow && (beside.matches || panel.classList.contains("open"))) open(openRow);
    refreshCharts();
  });
}

const partFillers = [...document.querySelectorAll("[data-part]")].map((part) => [part.id, filler(part)]);

async function refreshParts() {
  const fresh = new DOMParser().parseFromString(await get(`${url}/parts`), "text/html");
  // Redrawing the threshold would undo what the user is dragging or typing, or has just changed.
  const due = partFillers.filter(([id]) => id !== "threshold" || !(isAdjusting || unsettled));
  await Promise.all(due.map(([id, fill]) => fill(fresh.getElementById(id).innerHTML)));
}

// The charts take longest to redraw, so they wait until someone can see them.
const charts = $("#charts");
const fillCharts = filler(charts.querySelector(".sections"));
const chartWatch = new IntersectionObserver((entries) => {
  if (!entries.some((entry) => entry.isIntersecting)) return;
  chartWatch.disconnect();
  attempt(charts, () => fillCharts(get(`${url}/sections`)));
});
const refreshCharts = () => chartWatch.observe(charts);

// An item is what can be marked: an element with `data-row` or `data-finding`.
const ITEM = "[data-row], [data-finding]";
const buttonsOf = (item) => [...item.querySelectorAll("[data-verdict]")].filter((each) => each.closest(ITEM) === item);
const isUnmarked = (item) => buttonsOf(item).length && buttonsOf(item).every((each) => each.ariaPressed !== "true");

// Resolves to whether the mark was saved.
async function mark(item, verdict) {
  const { row, finding, name } = item.dataset;
  const view = { ...query, ...(finding && { finding }) };
  const inFindings = findings.card.contains(item);
  const undoing = await save("verdicts", finding ? { finding, verdict } : { row: Number(row), verdict });
  if (!undoing) return false;
  undoable.push({ undoing, view, name, row: inFindings ? null : row });
  for (const copy of document.querySelectorAll(finding ? `[data-finding="${finding}"]` : `[data-row="${row}"]`)) {
    for (const button of buttonsOf(copy)) button.ariaPressed = String(button.dataset.verdict === verdict);
  }
  announce(`${name} is ${verdict ? `marked “${verdict}”` : "not marked"}.`);
  return true;
}

// While the next item is not known yet, a key would mark one that nobody has seen.
let moving = null;

async function holdingKeys(action) {
  const own = (moving = Promise.resolve(moving).then(action).catch((error) => announce(error.message, true)));
  await own;
  if (moving === own) moving = null;
}

// Undoing brings back the earlier order, so the earlier view has the item in it again.
const undo = () =>
  holdingKeys(async () => {
    await saving;
    const last = undoable.at(-1);
    if (!last || !(await save("verdicts", last.undoing))) return;
    undoable.pop();
    announce(`Undone: ${last.name}.`);
    await settle();
    recall(last.view);
    await Promise.all([refresh(), findings.refresh()]);
    if (last.row) moveTo(tableRow(last.row));
    else findings.current()?.focus();
  });

// The two lists that keys move through. Rows that were moved past are not offered again.
const passed = new Set();
const rowList = {
  card,
  items: tableRows,
  current: () => tableRow(openRow) ?? tableRows()[0],
  moveTo,
  open: (line) => open(line.dataset.row),
  turn: (page) => ask({ page }),
  isReranked: () => "learns" in card.dataset && !("sort" in query),
};
const findingList = { ...findings, isReranked: () => false };

async function step(list, item, by) {
  if (by > 0 && list === rowList) passed.add(Number(item.dataset.row));
  const items = list.items();
  const next = items[items.indexOf(item) + by];
  if (next) return list.moveTo(next);
  if (await turnPage(list, by)) return list.moveTo(list.items().at(by > 0 ? 0 : -1));
}

async function turnPage(list, by) {
  const button = list.card.querySelector(`:scope > * > .pager [data-key$=${by > 0 ? "next" : "previous"}]:enabled`);
  if (button) await list.turn(button.dataset.page);
  return Boolean(button);
}

async function markAndMoveOn(list, item, verdict) {
  const at = list.items().indexOf(item);
  if (!(await mark(item, verdict))) return;
  const settled = settle();
  if (!verdict) return;
  const below = () => list.items().slice(at).find(isUnmarked);
  if (!list.isReranked() && below()) return list.moveTo(below());
  await settled;
  if (list.isReranked()) {
    const next = await post(`${url}/table/next?${new URLSearchParams(query)}`, { passed: [...passed] });
    if (next.row && !tableRow(next.row)) await ask({ page: next.page });
    return moveTo(tableRow(next.row));
  }
  const next = below() ?? ((await turnPage(list, 1)) && list.items().find(isUnmarked));
  if (next) await list.moveTo(next);
}

// Keys work on the list that has the focus, or else on the first whose current item is in view.
function listInHand() {
  const focused = document.activeElement;
  if (focused.closest("#rows, #row-panel") && isInView(card)) return rowList;
  if (findings.card.contains(focused) && findings.current() && isInView(findings.card)) return findingList;
  return [findingList, rowList].find((list) => list.current() && isInView(list.current()));
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > $(".shelf").offsetHeight + 20 && top < innerHeight;
}

$("#undo").addEventListener("click", undo);
on(document, "click", "[data-verdict]", async (button) => {
  const verdict = button.ariaPressed === "true" ? null : button.dataset.verdict;
  if (await mark(button.closest(ITEM), verdict)) settle();
});
on(card, "click", "tbody[data-row]", (line, event) => {
  if (!event.target.closest("[data-verdict]")) open(line.dataset.row);
});
card.addEventListener("focusin", ({ target }) => {
  if (target.matches("tbody[data-row]") && target.dataset.row !== openRow) moveTo(target);
});
on(panel, "click", "[data-shut]", close);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, select, dialog")) return;
  const key = event.key.toLowerCase();
  if (key === "escape") return close();
  if (key === "z") return undo();
  const list = listInHand();
  const item = list?.current();
  if (!item) return;
  const actions = { j: () => step(list, item, 1), k: () => step(list, item, -1) };
  // Outside the lists, arrows still scroll.
  if (list.card.contains(event.target)) Object.assign(actions, { arrowdown: actions.j, arrowup: actions.k });
  if (event.target === item) actions.enter = () => list.open(item);
  if (buttonsOf(item).length) {
    for (const [letter, verdict] of Object.entries({ a: "anomaly", f: "fine", u: null })) {
      actions[letter] = () => markAndMoveOn(list, item, verdict);
    }
  }
  if (!actions[key]) return;
  event.preventDefault();
  if (!moving) holdingKeys(actions[key]);
});

const threshold = $("#threshold");
let previews = 0;

function chosenThreshold(input) {
  if (input.type !== "range") return input.value === "" ? null : Number(input.value);
  const value = JSON.parse(input.dataset.stops)[input.value];
  threshold.querySelector("input[type=number]").value = value;
  return value;
}

async function setThreshold(value) {
  if (await save("threshold", { value })) return settle();
  // Go back to showing the threshold that is saved.
  for (const input of threshold.querySelectorAll("input")) input.value = input.defaultValue;
  await refreshParts().catch(() => {});
}

on(threshold, "input", "input", async (input) => {
  const value = chosenThreshold(input);
  const turn = ++previews;
  isAdjusting = true;
  const markup = value === null ? null : await get(`${url}/threshold`, { value }).catch(() => null);
  if (markup && turn === previews) $("#flagged").innerHTML = markup;
});
for (const type of ["change", "focusout"]) on(threshold, type, "input", () => (isAdjusting = false));
on(threshold, "change", "input", (input) => setThreshold(chosenThreshold(input)));
on(threshold, "click", "[data-reset]", () => setThreshold(null));

card.addEventListener("refreshed", highlight);
if (beside.matches && tableRows().length) open(tableRows()[0].dataset.row);
findings.loaded.then(() => {
  if (document.activeElement === document.body) (findings.current() ?? tableRows()[0])?.focus({ preventScroll: true });
});
if ("unsettled" in $("[data-run]").dataset) settle();
else if (!charts.querySelector(".section")) refreshCharts();
