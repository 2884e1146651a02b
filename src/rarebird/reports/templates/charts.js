// Draws each chart whose spec sits, as JSON, inside a `.chart` element below `root`.
window.drawCharts = (root) =>
  Promise.all(
    [...root.querySelectorAll(".chart > script")].map(async (source) => {
      const holder = source.parentElement;
      const options = { actions: false, renderer: "svg" };
      const { view } = await vegaEmbed(holder, JSON.parse(source.textContent), options);
      holder.view = view;
      holder.dataset.drawn = "true";
    }),
  );

for (const moment of ["beforeprint", "afterprint"]) {
  addEventListener(moment, () => {
    document.documentElement.classList.toggle("printing", moment === "beforeprint");
    dispatchEvent(new Event("resize"));
  });
}

// A chart inside a closed <details> had no width to fill.
addEventListener("toggle", () => dispatchEvent(new Event("resize")), true);

// A notebook's frame may get its width only after its charts are drawn, and with no resize event.
drawCharts(document).then(() => {
  const redraw = () => dispatchEvent(new Event("resize"));
  if (window !== window.top) new ResizeObserver(redraw).observe(document.documentElement);
});
