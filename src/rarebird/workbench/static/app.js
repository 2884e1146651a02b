// What every page has: forms, uploads, progress, deleting and copying.

import { address, attempt, get, on, post, upload } from "./api.js";

const $ = (selector) => document.querySelector(selector);

export async function choicesOf(form) {
  const choices = {};
  for (const [name, value] of new FormData(form)) {
    // Only the ticked files of one field share a name.
    if (typeof value === "string") choices[name] = name in choices ? `${choices[name]},${value}` : value;
  }
  // The table comes first among a form's files, and the others go with it.
  for (const input of form.querySelectorAll("input[type=file]")) {
    const ids = [];
    for (const file of input.files) ids.push(await upload(file, choices.file));
    if (ids.length) choices[input.name] = ids.join(",");
  }
  return choices;
}

on(document, "submit", "form[data-post]", (form, event) => {
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  attempt(form, async () => {
    const answer = await post(form.dataset.post, await choicesOf(form));
    location.assign(address(answer.location));
  });
});

function openFile(file) {
  const zone = $("#drop");
  zone.querySelector("[role=status]").textContent = `Reading ${file.name}…`;
  attempt(zone, async () => {
    if (/\.(rbm|geojson|topojson|gpkg|shp)$/i.test(file.name)) {
      throw new Error(`${file.name} is not a table. Open the table first; its page then asks for a model or a map.`);
    }
    const page = `/files/${await upload(file)}`;
    await post(`${page}/read`);
    location.assign(address(page));
  }).then(() => {
    zone.querySelector("[role=status]").textContent = "";
    zone.querySelector("input").value = "";
  });
}

if ($("#drop")) {
  on($("#drop"), "change", "input", (input) => input.files.length && openFile(input.files[0]));
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (event.target.matches?.("form input[type=file]")) return;
      event.preventDefault();
      $("#drop").classList.toggle("over", type === "dragover");
      if (type === "drop" && event.dataTransfer.files.length) openFile(event.dataTransfer.files[0]);
    });
  }
}

async function followProgress(card) {
  for (let wait = 100; ; wait = Math.min(wait + 20, 400)) {
    const { state, stage, done, seconds } = await get(card.dataset.url);
    if (state !== "running") return location.reload();
    card.querySelector("[role=status]").textContent = `${stage}…`;
    card.querySelector("time").textContent = `${seconds} s`;
    if (done > 0) card.querySelector("progress").value = done;
    else card.querySelector("progress").removeAttribute("value");
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

if ($("#progress")) {
  followProgress($("#progress")).catch((error) => {
    $("#progress [role=alert]").textContent = error.message;
  });
}

on(document, "click", "[data-delete]", (button) => {
  const dialog = $("#confirm");
  dialog.querySelector("form").dataset.post = button.dataset.delete;
  dialog.querySelector("p").textContent = button.dataset.question;
  dialog.showModal();
});
on(document, "click", "[data-close]", (button) => button.closest("dialog").close());

on(document, "click", "[data-copy]", async (button) => {
  const code = button.closest("figure").querySelector("pre");
  getSelection().selectAllChildren(code);
  const copied = await navigator.clipboard.writeText(code.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Press Ctrl+C";
  setTimeout(() => (button.textContent = "Copy"), 2000);
});
