// What a chart is to draw: one value for each cell, in the rows' order, and a gap where a cell holds no number.
import { cellText, numberIn } from "./table.js";

/** Null when the rows cannot bear the chart. `cells` keeps the exact text, which a float may not hold. */
export function seriesOf({ type, x, y }, { fields, rows }) {
  if (![x, ...y].every((name) => fields.includes(name))) return null;
  const point = (row, name) => {
    const [across, value] = [numberIn(row[x]), numberIn(row[name])];
    if (type !== "scatter") return value;
    return across === null || value === null ? null : { x: across, y: value };
  };
  const series = y.map((name) => ({
    name,
    values: rows.map((row) => point(row, name)),
    cells: rows.map((row) => cellText(row[name])),
  }));
  const values = series.flatMap((one) => one.values);
  const gaps = values.filter((value) => value === null).length;
  if (gaps === values.length || (type === "pie" && (y.length > 1 || values.some((value) => value < 0)))) return null;
  return { labels: rows.map((row) => cellText(row[x])), series, gaps };
}
