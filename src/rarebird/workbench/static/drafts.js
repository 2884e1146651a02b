// What was entered in the jobs' forms, kept in the tab's history for Back and for reloads.

const controlsOf = (form) => [...form.querySelectorAll(".field > :is(select, input:not([type=file]))")];
const keptOf = (holder) => [...holder.querySelectorAll(".kept input")];

export function showSettings(form) {
  const chosen = form.elements.method?.value;
  const settings = [...form.querySelectorAll("template")].find((t) => t.dataset.method === chosen);
  form.querySelector(".method-settings")?.replaceChildren(settings?.content.cloneNode(true) ?? "");
}

// Shows an uploaded file as a ticked box above its `input`.
export function keepFile(input, id, fileName, checked = true) {
  if (!input.multiple) for (const box of keptOf(input.parentElement)) box.parentElement.remove();
  const box = Object.assign(document.createElement("input"), { type: "checkbox", name: input.name, value: id, checked });
  box.dataset.fileName = fileName;
  const label = Object.assign(document.createElement("label"), { className: "kept" });
  label.append(box, `Use ${fileName}`);
  input.before(label);
}

export function saveDraft(form) {
  const draft = {
    values: Object.fromEntries(controlsOf(form).map((c) => [c.name, c.type === "checkbox" ? c.checked : c.value])),
    files: keptOf(form).map((box) => [box.name, box.value, box.dataset.fileName, box.checked]),
    opened: [...form.querySelectorAll("details")].map((details) => details.open),
  };
  history.replaceState({ ...history.state, [form.id]: draft }, "");
}

function fill(form, values) {
  for (const control of controlsOf(form)) {
    const value = values[control.name];
    // A column may be gone, now that the file is read another way.
    const isGone = control.options && ![...control.options].some((option) => option.value === value);
    if (value !== undefined && !isGone) control[control.type === "checkbox" ? "checked" : "value"] = value;
  }
}

export function restoreDrafts() {
  for (const form of document.querySelectorAll(".job")) {
    const draft = history.state?.[form.id];
    if (!draft) continue;
    // The method comes first, as it decides which settings there are.
    fill(form, draft.values);
    showSettings(form);
    fill(form, draft.values);
    for (const box of keptOf(form)) box.parentElement.remove();
    for (const [name, ...file] of draft.files) keepFile(form.querySelector(`[type=file][name="${name}"]`), ...file);
    form.querySelectorAll("details").forEach((details, at) => (details.open = draft.opened[at]));
  }
}
