// The chosen disease's bulletin, its map at the chosen horizon, and the chosen area's fan chart.

import { attempt, filler, get, on } from "./api.js";
import "./table.js";

const [outlook, horizon, area, map, fan] = ["outlook", "horizon", "area", "map", "fan"].map((id) =>
  document.getElementById(id),
);
const part = document.getElementById("part");
const chosen = () => (part ? { part: part.value } : {});
const url = document.querySelector("[data-run]").dataset.run;
const [fillMap, fillFan] = [filler(map), filler(fan)];

const drawFan = () => attempt(outlook, () => fillFan(get(`${url}/fan`, { area: area.value, ...chosen() })));

function choose(name) {
  if (name === undefined) return;
  area.value = name;
  drawFan();
  fan.scrollIntoView({ block: "nearest" });
}

const drawMap = () => attempt(outlook, () => fillMap(get(`${url}/map`, { horizon: horizon.value, ...chosen() })));

const halves = ["now", "watch"].map((half) => [half, filler(document.getElementById(half))]);

part?.addEventListener("change", () => {
  const { unit, periods, areas } = part.selectedOptions[0].dataset;
  JSON.parse(periods).forEach((period, at) => {
    horizon.options[at].text = `${at + 1} ${unit}${at ? "s" : ""} ahead: ${period}`;
  });
  area.replaceChildren(...JSON.parse(areas).map(([name, label]) => new Option(label, name)));
  for (const [half, fill] of halves) attempt(outlook, () => fill(get(`${url}/bulletin/${half}`, chosen())));
  drawMap();
  drawFan();
});
// Vega keeps each mark's datum on its element.
on(document, "click", ":is(#now, #map) .mark-shape path", (shape) => choose(shape.__data__?.datum?.area));
horizon.addEventListener("change", drawMap);
area.addEventListener("change", drawFan);
on(map, "click", "[data-area]", (button) => choose(button.dataset.area));
// The page comes with the first disease, but another may have been chosen while it loaded.
if (part?.selectedIndex) {
  part.dispatchEvent(new Event("change"));
} else {
  drawMap();
  drawFan();
}
