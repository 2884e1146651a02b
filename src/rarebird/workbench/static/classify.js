// Trying one row on a classifier.

import { attempt, filler, post } from "./api.js";
import "./table.js";

const form = document.querySelector("#try form");
const fill = filler(document.querySelector("#prediction"));

function predict(event) {
  event.preventDefault();
  // A number or a date that the browser can't read would be sent as a blank.
  if (!form.reportValidity()) return;
  attempt(form, () => fill(post(form.dataset.url, Object.fromEntries(new FormData(form)))));
}

form.addEventListener("submit", predict);
form.addEventListener("change", predict);
// Cells may have been filled in while the charts were still loading.
if ([...new FormData(form).values()].some(Boolean)) form.requestSubmit();
