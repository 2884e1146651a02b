// Talking to the server, and showing what went wrong next to what was asked.

// Every page is under a secret root. Paths in scripts, data attributes and answers leave it out.
export const address = (path) => new URL(`..${path}`, import.meta.url).href;

const HEADERS = { "X-Requested-With": "workbench" };
const UNREACHABLE =
  "The workbench is not answering. Start it again with `rarebird ui` and open its new link; your work is kept.";

async function send(url, options) {
  let response;
  try {
    response = await fetch(address(url), options);
  } catch {
    throw new Error(UNREACHABLE);
  }
  if (!response.ok) throw new Error(await response.text());
  if (!response.headers.get("Content-Type").includes("json")) return response.text();
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

export const get = (url, query = {}) =>
  send(`${url}?${new URLSearchParams(query)}`, { headers: HEADERS });

export const post = (url, content = {}) =>
  send(url, {
    method: "POST",
    headers: { ...HEADERS, "Content-Type": "application/json" },
    body: JSON.stringify(content),
  });

// Resolves to the new file's id. `owner` is the table that a map or a model goes with.
export async function upload(file, owner) {
  const { uploadLimit, tooLarge } = document.querySelector("[data-upload-limit]").dataset;
  if (file.size > Number(uploadLimit)) throw new Error(`${file.name}: ${tooLarge}`);
  const query = new URLSearchParams({ name: file.name, ...(owner && { owner }) });
  const answer = await send(`/files?${query}`, { method: "POST", headers: HEADERS, body: file });
  return answer.id;
}

// Runs `action`, with `holder` marked busy; a failure goes to the holder's own alert.
export async function attempt(holder, action) {
  const alert = holder.querySelector("[role=alert]");
  holder.setAttribute("aria-busy", "true");
  alert.textContent = "";
  try {
    await action();
  } catch (error) {
    alert.textContent = error.message;
    alert.scrollIntoView({ block: "nearest" });
  } finally {
    holder.removeAttribute("aria-busy");
  }
}

// Returns a function that fills `holder` from the server, ignoring answers that were overtaken.
export function filler(holder) {
  let latest = 0;
  return async (answer) => {
    const turn = ++latest;
    const markup = await answer;
    if (turn !== latest) return false;
    const focused = holder.contains(document.activeElement) && document.activeElement.dataset.key;
    for (const chart of holder.querySelectorAll(".chart")) chart.view?.finalize();
    holder.innerHTML = markup;
    if (focused) holder.querySelector(`[data-key="${focused}"]`)?.focus({ preventScroll: true });
    await window.drawCharts?.(holder);
    return true;
  };
}

export function on(root, type, selector, handle) {
  root.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}
