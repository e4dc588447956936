// Draws each figure, and gives it a viewBox so that printing scales it to the paper's width.
const config = {...JSON.parse(document.body.dataset.config), responsive: true};
// Labels were wrapped without a browser, so they take a font that is about as wide on every system.
const font = {family: "Arial, Helvetica, sans-serif", size: innerWidth < 620 ? 11 : 12.5, color: "#3d4a5c"};

function makeScalable(chart) {
  const {width, height} = chart._fullLayout;
  chart.style.setProperty("--shape", `${width} / ${height}`);
  for (const layer of chart.querySelectorAll(".main-svg")) {
    layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
  }
}

for (const chart of document.querySelectorAll("[data-figure]")) {
  const {data, layout} = JSON.parse(chart.dataset.figure);
  // No dragging, so that a finger on a chart still scrolls the page.
  Plotly.newPlot(chart, data, {...layout, font, dragmode: false}, config).then(() => {
    makeScalable(chart);
    chart.on("plotly_afterplot", () => makeScalable(chart));
  });
}

// Paper cannot be clicked, so it gets the folded parts too.
addEventListener("beforeprint", () => {
  for (const part of document.querySelectorAll("details.printed")) part.open = true;
});
