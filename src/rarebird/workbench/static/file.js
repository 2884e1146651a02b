// A file's page: correcting how it is read, and starting a job.

import { address, attempt, filler, on, post, upload } from "./api.js";
import { choicesOf } from "./app.js";
import { keepFile, restoreDrafts, saveDraft, showSettings } from "./drafts.js";

const $ = (selector) => document.querySelector(selector);
const reading = $("#reading");
let isReadingEdited = false;

// Corrections and uploads go in order, and a job waits for those that were made before it.
let queue = Promise.resolve();
const unsaved = new Set();

function save(holder, action) {
  const saved = queue.then(action);
  queue = saved.catch(() => {});
  unsaved.add(saved);
  return attempt(holder, () => saved.finally(() => unsaved.delete(saved)));
}

// The page may show an earlier run's reading. Once corrected, that is the file's own.
function noteCorrected() {
  history.replaceState(history.state, "", address(reading.dataset.corrected));
  for (const input of document.querySelectorAll("[name=reading_of]")) input.value = "";
}

async function saveReading(answer) {
  await post(reading.dataset.url, { ...(await choicesOf(reading)), answer });
  noteCorrected();
}

function readAgain(holder, answer) {
  save(holder, async () => {
    await saveReading(answer);
    location.reload();
  });
}

function startJob(form, answer) {
  if (form.dataset.starting) return;
  form.dataset.starting = "yes";
  const before = [...unsaved];
  attempt(form, async () => {
    await Promise.all(before);
    if (isReadingEdited) await saveReading();
    const started = await post(form.dataset.url, { ...(await choicesOf(form)), answer });
    location.assign(address(started.location));
  }).then(() => delete form.dataset.starting);
}

on(document, "submit", "#reading, .job", (form, event) => {
  event.preventDefault();
  (form === reading ? readAgain : startJob)(form);
});
on(document, "click", "[data-answer]", (button) => {
  const form = button.closest(".job");
  if (form) startJob(form, button.dataset.answer);
  else readAgain(reading, button.dataset.answer);
});
reading.addEventListener("input", () => (isReadingEdited = true));
on(reading, "change", "select[name=sheet]", () => readAgain(reading));

on(document, "change", "select[data-column]", (select) => {
  const holder = $("#columns");
  const change = { column: select.dataset.column, role: select.value };
  save(holder.parentElement, async () => {
    await filler(holder)(post(holder.dataset.url, { ...change, reading_of: reading.elements.reading_of.value }));
    noteCorrected();
    for (const part of holder.querySelectorAll("template")) $(part.dataset.fills).innerHTML = part.innerHTML;
  });
});

on(document, "change", ".job select[name=method]", (select) => showSettings(select.form));
on(document, "change", ".job input[type=file]", (input) => {
  const { form } = input;
  const files = [...input.files];
  save(form, async () => {
    try {
      for (const file of files) keepFile(input, await upload(file, form.elements.file.value), file.name);
    } finally {
      input.value = "";
      saveDraft(form);
    }
  });
});
for (const type of ["input", "change"]) on(document, type, ".job", saveDraft);
restoreDrafts();
