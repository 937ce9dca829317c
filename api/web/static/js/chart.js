// Draws a result with Chart.js.
import { h } from "./dom.js";
import { seriesOf } from "./series.js";
import { count, spoken } from "./words.js";

const PALETTE = ["#6366f1", "#14b8a6", "#f59e0b", "#ec4899", "#0ea5e9", "#84cc16", "#a855f7", "#f97316", "#64748b"];
const KINDS = { bar: "bar", "stacked-bar": "bar", line: "line", area: "line", pie: "pie", scatter: "scatter" };
const colour = (position) => PALETTE[position] ?? `hsl(${(position * 137) % 360} 55% 55%)`;
const shortened = (text) => (text.length > 24 ? `${text.slice(0, 23)}…` : text);
const redraws = new Map();

addEventListener("themechange", () => redraws.forEach((redraw) => redraw()));
addEventListener("popstate", () => {
  for (const canvas of redraws.keys()) Chart.getChart(canvas)?.destroy();
  redraws.clear();
});

/** Null when the rows cannot bear the chart. `range` fixes the ends of the value axis. */
export function chart(spec, result, range = {}) {
  const drawn = spec.type in KINDS && seriesOf(spec, result);
  if (!drawn) return null;
  const canvas = h("canvas", {
    role: "img",
    "aria-label": `${spoken(spec.type)} chart of ${spec.y.join(", ")} by ${spec.x}`,
  });
  const frame = h(".chart", canvas);
  const redraw = () => {
    Chart.getChart(canvas)?.destroy();
    if (frame.isConnected) new Chart(canvas, configuration(spec, drawn, range, getComputedStyle(frame)));
  };
  redraws.set(canvas, redraw);
  // Colours come from the style sheet, so drawing waits until the frame is in the page.
  const placed = new ResizeObserver(() => frame.clientWidth && (placed.disconnect(), redraw()));
  placed.observe(frame);
  const gaps = `${count(drawn.gaps, "value is", "values are")} null or not a number: left out, not drawn as zero.`;
  return h("figure.stack.tight", frame, drawn.gaps > 0 && h("figcaption.note", gaps));
}

function dataset(type, { name, values }, position) {
  const own = colour(position);
  const shared = { label: name, data: values, borderColor: own, backgroundColor: own };
  switch (type) {
    case "pie":
      return { ...shared, backgroundColor: values.map((_, slice) => colour(slice)), borderWidth: 0 };
    case "scatter":
      return { ...shared, data: values.map((point) => point ?? { x: null, y: null }), pointRadius: 4 };
    case "line":
    case "area": {
      const area = { fill: "origin", backgroundColor: Chart.helpers.color(own).alpha(0.18).rgbString() };
      const points = { pointRadius: values.length > 60 ? 1.5 : 3, pointBackgroundColor: own, clip: 6 };
      return { ...shared, ...points, borderWidth: 2, spanGaps: false, ...(type === "area" && area) };
    }
    default:
      return { ...shared, borderRadius: 3, maxBarThickness: 56 };
  }
}

function configuration({ type, x, y }, { labels, series }, range, style) {
  const { color, borderTopColor: rule } = style;
  Chart.defaults.font.family = style.fontFamily;
  const axis = (title) => ({
    stacked: type === "stacked-bar",
    title: { display: Boolean(title), text: title, color },
    ticks: { color },
    grid: { color: rule },
    border: { display: false },
  });
  const scales = { x: axis(x), y: { ...axis(y.length === 1 && y[0]), beginAtZero: type !== "scatter", ...range } };
  if (series.every(({ values }) => values.every((value) => value === null || Number.isInteger(value)))) {
    scales.y.ticks.precision = 0;
  }
  if (type !== "scatter") {
    scales.x.grid.display = false;
    Object.assign(scales.x.ticks, { maxRotation: 45, callback: (position) => shortened(labels[position]) });
  }
  const callbacks = {
    title: ([item]) => item && `${x}: ${labels[item.dataIndex]}`,
    label: (item) => `${series[item.datasetIndex].name}: ${series[item.datasetIndex].cells[item.dataIndex]}`,
  };
  const legend = { display: type === "pie" || y.length > 1, position: "bottom", labels: { color, boxWidth: 12 } };
  return {
    type: KINDS[type],
    data: { labels, datasets: series.map((one, position) => dataset(type, one, position)) },
    options: {
      animation: false,
      locale: "en",
      maintainAspectRatio: false,
      ...(type !== "pie" && { scales }),
      ...(type !== "pie" && type !== "scatter" && { interaction: { mode: "index", intersect: false } }),
      plugins: { legend, tooltip: { callbacks } },
    },
  };
}
