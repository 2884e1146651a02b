// The reasons for a classifier's prediction, opened beneath its row.

import { get, on } from "./api.js";

const url = document.querySelector("[data-run]").dataset.run;

on(document, "click", "[data-reasons]", (button) => {
  const row = button.closest("tr");
  const wasOpen = button.ariaExpanded === "true";
  button.ariaExpanded = String(!wasOpen);
  if (wasOpen) return row.nextElementSibling.remove();
  const cell = row.parentElement.insertRow(row.sectionRowIndex + 1).insertCell();
  Object.assign(cell, { colSpan: row.cells.length, className: "explained", textContent: "Working it out…" });
  get(`${url}/reasons/${button.dataset.reasons}`).then(
    (markup) => (cell.innerHTML = markup),
    (error) => (cell.textContent = error.message),
  );
});
