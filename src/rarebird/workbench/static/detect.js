// Reviewing a detection: opening a row, marking it, and moving the threshold.

import { attempt, filler, get, on, post } from "./api.js";
import { card, refresh } from "./table.js";

const $ = (selector) => document.querySelector(selector);
const url = $("[data-run]").dataset.run;
const panel = $("#row-panel");
const fillPanel = filler(panel);
const beside = matchMedia("(min-width: 1000px)");
let openRow = null;

const tableRows = () => [...card.querySelectorAll("tr[data-row]")];
const tableRow = (row) => card.querySelector(`tr[data-row="${row}"]`);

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
  line?.focus();
  if (line && beside.matches) open(line.dataset.row);
}

// Changes are saved at once and in order. Re-ranking follows, and one pass may serve several.
let saving = Promise.resolve();
let unsettled = 0;
let isAdjusting = false;

function revise(path, change) {
  const saved = saving.then(() => path && post(`${url}/${path}`, change));
  saving = saved.catch(() => {});
  unsettled += 1;
  $("#working").textContent = "Updating the ranking…";
  return attempt(card, async () => {
    try {
      await saved;
      await post(`${url}/settle`);
    } finally {
      unsettled -= 1;
      if (!unsettled) $("#working").textContent = "";
    }
    if (unsettled) return;
    const wasInTable = document.activeElement.matches("tr[data-row]");
    await Promise.all([refresh(), refreshParts()]);
    // If the row in hand has been ranked off the page, carry on from the top.
    const isLost = wasInTable && document.activeElement === document.body;
    if (isLost) moveTo(tableRows().find(isUnmarked));
    else if (openRow && (beside.matches || panel.classList.contains("open"))) open(openRow);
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

const verdictButtons = (row) => [...document.querySelectorAll(`[data-row="${row}"] [data-verdict]`)];
const isUnmarked = (line) => !line.querySelector("[aria-pressed=true]");
const undoable = [];
let toastTimer;

function announce(text) {
  $("#marked").textContent = text;
  $("#undo").hidden = !text || !undoable.length;
  clearTimeout(toastTimer);
  if (text) toastTimer = setTimeout(() => announce(""), 8000);
}

function setVerdict(row, verdict) {
  for (const button of verdictButtons(row)) button.ariaPressed = String(button.dataset.verdict === verdict);
  announce(`Row ${row} is ${verdict ? `marked “${verdict}”` : "not marked"}.`);
  return revise("verdicts", { row: Number(row), verdict });
}

function mark(row, verdict) {
  const before = verdictButtons(row).find((button) => button.ariaPressed === "true");
  undoable.push([row, before?.dataset.verdict ?? null]);
  setVerdict(row, verdict);
}

const undo = () => undoable.length && setVerdict(...undoable.pop());

function markAndMoveOn(line, verdict) {
  mark(line.dataset.row, verdict);
  const lines = tableRows();
  if (verdict) moveTo(lines.slice(lines.indexOf(line)).find(isUnmarked));
}

$("#undo").addEventListener("click", undo);
on(document, "click", "[data-verdict]", (button) => {
  const { row } = button.closest("[data-row]").dataset;
  mark(row, button.ariaPressed === "true" ? null : button.dataset.verdict);
});
on(card, "click", "tr[data-row]", (line, event) => {
  if (!event.target.closest("[data-verdict]")) open(line.dataset.row);
});
on(panel, "click", "[data-shut]", close);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, select, dialog")) return;
  if (event.key === "Escape") return close();
  if (event.key.toLowerCase() === "z") return undo();
  const focused = event.target.closest("tr[data-row]");
  // Letters work on the open row from anywhere in the table; arrows elsewhere still scroll.
  const isNear = event.target.closest("#rows, #row-panel");
  const line = focused ?? (isNear && event.key.length === 1 ? tableRow(openRow) : null);
  if (!line) return;
  const down = () => moveTo(line.nextElementSibling);
  const up = () => moveTo(line.previousElementSibling);
  const actions = { arrowdown: down, j: down, arrowup: up, k: up };
  if (event.target === line) actions.enter = () => open(line.dataset.row);
  if (line.querySelector("[data-verdict]")) {
    actions.a = () => markAndMoveOn(line, "anomaly");
    actions.f = () => markAndMoveOn(line, "fine");
    actions.u = () => markAndMoveOn(line, null);
  }
  const action = actions[event.key.toLowerCase()];
  if (action) event.preventDefault();
  action?.();
});

const threshold = $("#threshold");
let previews = 0;

function chosenThreshold(input) {
  if (input.type !== "range") return input.value === "" ? null : Number(input.value);
  const value = JSON.parse(input.dataset.stops)[input.value];
  threshold.querySelector("input[type=number]").value = value;
  return value;
}

on(threshold, "input", "input", async (input) => {
  const value = chosenThreshold(input);
  const turn = ++previews;
  isAdjusting = true;
  const markup = value === null ? null : await get(`${url}/threshold`, { value }).catch(() => null);
  if (markup && turn === previews) $("#flagged").innerHTML = markup;
});
for (const type of ["change", "focusout"]) on(threshold, type, "input", () => (isAdjusting = false));
on(threshold, "change", "input", (input) => revise("threshold", { value: chosenThreshold(input) }));
on(threshold, "click", "[data-reset]", () => revise("threshold", { value: null }));

card.addEventListener("refreshed", highlight);
if (beside.matches && tableRows().length) open(tableRows()[0].dataset.row);
if ("unsettled" in $("[data-run]").dataset) revise(null);
else if (!charts.querySelector(".section")) refreshCharts();
