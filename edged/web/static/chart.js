// Draws a posterior over time, with its threshold and the time of the alert.
"use strict";

const MIN_PROBABILITY = 1e-6;
const CHART_HEIGHT = 240;
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400];
let chart;

function formatPercent(value) {
  return value <= MIN_PROBABILITY ? "≤0.0001%" : `${Number((value * 100).toPrecision(2))}%`;
}

function formatClock(seconds, withSeconds) {
  const timeStyle = withSeconds ? "medium" : "short";
  return new Date(seconds * 1000).toLocaleTimeString("en-GB", { timeStyle });
}

function drawGuide(plot, color, dashes, [startX, startY], [endX, endY]) {
  const { ctx } = plot;
  const scale = devicePixelRatio;
  ctx.save();
  ctx.strokeStyle = color;
  ctx.lineWidth = 1.5 * scale;
  ctx.setLineDash(dashes.map((length) => length * scale));
  ctx.beginPath();
  ctx.moveTo(startX, startY);
  ctx.lineTo(endX, endY);
  ctx.stroke();
  ctx.restore();
}

function drawChart() {
  const element = document.querySelector("[data-chart]");
  if (!element) return;
  const { times, posteriors, threshold, alertTime } = JSON.parse(element.dataset.chart);
  const getColor = (name) => getComputedStyle(element).getPropertyValue(name).trim();
  const axis = {
    stroke: getColor("--secondary"),
    font: "12px system-ui",
    grid: { stroke: getColor("--border"), width: 1 },
    ticks: { show: false },
  };
  const drawGuides = (plot) => {
    const { left, top, width, height } = plot.bbox;
    const y = plot.valToPos(Math.max(threshold, MIN_PROBABILITY), "y", true);
    drawGuide(plot, getColor("--text"), [6, 4], [left, y], [left + width, y]);
    if (alertTime) {
      const x = plot.valToPos(alertTime, "x", true);
      drawGuide(plot, getColor("--danger"), [2, 3], [x, top], [x, top + height]);
    }
  };
  const showReadout = ({ cursor: { idx: index } }) => {
    const text = index == null ? "" : `${formatClock(times[index], true)}: ${formatPercent(posteriors[index])}`;
    document.querySelector("[data-readout]").textContent = text;
  };
  const options = {
    width: element.clientWidth,
    height: CHART_HEIGHT,
    padding: [8, 20, 0, 0],
    cursor: { y: false },
    legend: { show: false },
    scales: { y: { distr: 3, range: [MIN_PROBABILITY, 1] } },
    series: [
      {},
      {
        stroke: getColor("--info"),
        fill: `${getColor("--info")}22`,
        fillTo: MIN_PROBABILITY,
        width: 2,
        points: { show: false },
        paths: uPlot.paths.stepped({ align: 1 }),
      },
    ],
    axes: [
      { ...axis, size: 30, space: 64, incrs: TIME_STEPS, values: (_, ticks, __, ___, step) => ticks.map((time) => formatClock(time, step < 60)) },
      { ...axis, size: 68, splits: [1e-6, 1e-4, 1e-2, 1], filter: (_, ticks) => ticks, values: (_, ticks) => ticks.map(formatPercent) },
    ],
    hooks: { draw: [drawGuides], setCursor: [showReadout] },
  };
  chart?.destroy();
  chart = new uPlot(options, [times, posteriors.map((value) => Math.max(value, MIN_PROBABILITY))], element);
}

document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => {
  if (ctx.sourceElement.id === "trace") drawChart();
});
addEventListener("resize", drawChart);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawChart);
