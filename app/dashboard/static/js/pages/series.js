import { drawChart } from "../chart/chart.js";
import { INK, paint } from "../chart/paint.js";
import { $, $$, el } from "../dom.js";
import { amount, counted, minute, seconds } from "../format.js";
import { start } from "../page.js";
import { enablePeriods, period } from "../period.js";
import { address, data, newest, queried, remember } from "../service.js";

const SKETCH = { width: 440, height: 64 };
const AROUND_ONE_S = 12 * 3600;
const FEW_VALUES = 100;
const EMPTY = "There are no values in this period.";

const rows = () => $$("tr[data-series]");
const chosen = () => queried("series") ?? (rows().find((row) => $(".bad, .warn", row)) ?? rows()[0])?.dataset.series;

function sketch({ x, mean, low, high, whole }, from, to) {
  const canvas = el("canvas", { ...SKETCH, ariaHidden: "true" });
  const place = (time, value) => [
    4 + ((time - from) / (to - from || 1)) * (SKETCH.width - 8),
    whole.high > whole.low ? 4 + ((whole.high - value) / (whole.high - whole.low)) * (SKETCH.height - 8) : SKETCH.height / 2,
  ];
  const context = canvas.getContext("2d");
  paint(context, { shape: "band", x, y: high, low, colour: `${INK.main}33` }, place, 2);
  paint(context, { x, y: mean, size: 0.9, colour: INK.main }, place, 2);
  return canvas;
}

let sketched = { sketches: [] };

function fillTable() {
  const byName = new Map(sketched.sketches.map((each) => [each.name, each]));
  for (const row of rows()) {
    const { series, unit } = row.dataset;
    const own = byName.get(series);
    $(".sketch", row).replaceChildren(own ? sketch(own, sketched.from, sketched.to) : "");
    for (const end of ["low", "high"]) $(`.${end}`, row).textContent = own ? `${amount(own.whole[end])} ${unit}` : "–";
    row.ariaCurrent = String(series === chosen());
  }
}

function limitLines({ limits, measured: { x } }) {
  return limits.flatMap((limit) =>
    [limit.above, limit.below]
      .filter((value) => value != null && x.length)
      .map((value) => ({
        label: `${limit.name} (${limit.level})`,
        x: x.length > 1 ? [x[0], x.at(-1)] : [x[0] - AROUND_ONE_S, x[0] + AROUND_ONE_S],
        y: [value, value],
        shape: "line",
        dashed: true,
        backdrop: true,
        colour: limit.level === "alarm" ? INK.bad : INK.warn,
      })),
  );
}

function spread({ x, mean, low, high }, width_s) {
  const size = x.length < FEW_VALUES ? 2.8 : 1.5;
  const dots = { x, y: mean, size, colour: INK.main, label: width_s ? `Mean of ${span(width_s)}` : "Value" };
  const band = { x, y: high, low, shape: "band", colour: `${INK.main}22`, backdrop: true, label: "Lowest to highest" };
  return width_s ? [band, dots] : [dots];
}

const span = (width_s) =>
  width_s >= 86400 ? counted(width_s / 86400, "day") : width_s >= 3600 ? counted(width_s / 3600, "hour") : counted(width_s / 60, "minute");

function againstTemperature({ measured, temperatures_c: temperatures, change_test: test }) {
  const since = test?.since ? seconds(test.since) : Infinity;
  const part = (later) => ({
    x: temperatures,
    y: temperatures.map((celsius, at) => (celsius != null && measured.x[at] >= since === later ? measured.mean[at] : null)),
    note: (at) => minute(measured.x[at]),
  });
  return [
    { ...part(false), label: "Value", size: 1.5, colour: `${INK.main}88` },
    { ...part(true), label: "Since the change", shape: "triangle", colour: INK.bad },
  ];
}

function drawCharts(series) {
  const { name, unit, marks, width_s } = series;
  const y = { label: unit, unit, format: (value) => amount(value, 6) };
  const usual = { x: { time: true }, y, history: { marks }, onZoom, empty: EMPTY };
  usual.csv = address("/series.csv", { ...period(), series: name });
  const specs = {
    measured: { series: [...spread(series.measured, width_s), ...limitLines(series)], marksKeyed: true },
    corrected: series.corrected.x.length && { series: spread(series.corrected, width_s) },
    against: series.temperatures_c.some((celsius) => celsius != null) && {
      series: againstTemperature(series),
      x: { label: "°C", unit: "°C", margin: 0.05 },
      history: null,
      onZoom: null,
    },
  };
  $("#shown-series").textContent = name;
  $("#series-meaning").textContent = series.meaning;
  $("#charts").hidden = false;
  for (const [chart, spec] of Object.entries(specs)) $(`#${chart}-chart`).hidden = !spec;
  for (const [chart, spec] of Object.entries(specs)) if (spec) drawChart($(`#${chart}-chart`), { ...usual, ...spec });
}

const showChosen = newest(() => data("/series", { ...period(), series: chosen() }), drawCharts);
const showSketches = newest(
  () => data("/sketches", { ...period(), group: queried("group"), q: queried("q"), page: queried("page") }),
  (answer) => {
    sketched = answer;
    fillTable();
  },
);
const draw = () => Promise.all([chosen() && showChosen(), showSketches()]);
const onZoom = enablePeriods(draw);

// The table is swapped for the server's whenever a last value changes.
const holder = $("#series-table").parentElement;
new MutationObserver(fillTable).observe(holder, { childList: true });
holder.onclick = (event) => {
  const row = event.target.closest("tr[data-series]");
  if (!row || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  remember({ series: row.dataset.series });
  fillTable();
  showChosen().then(() => $("#shown-series").scrollIntoView({ block: "nearest" }));
};

start(draw);
