import { drawChart } from "../chart/chart.js";
import { INK } from "../chart/paint.js";
import { $, $$, el } from "../dom.js";
import { percent, seconds } from "../format.js";
import { start } from "../page.js";
import { enablePeriods, period } from "../period.js";
import { address, data, newest } from "../service.js";

const CURVES = {
  error: { y: { range: [0] }, lines: { edv: "Of damage, on tasks (EDV)", loss: "Training loss" } },
  converged: {
    y: { range: [0, 1.02], format: percent },
    lines: { rmer: "Modes of windows (RMER)", rmev: "Modes of tasks (RMEV)", rdev: "Damage (RDEV)" },
  },
  reward: {
    y: { including: [0] },
    lines: { rm: "Reward (RM)", teacher_loss: "Teacher loss", critic_loss: "Critic loss" },
  },
  steps: { y: { range: [0] }, lines: { steps: "Linearisations for a window" } },
};
const STYLES = [
  { colour: INK.main, width: 2 },
  { colour: INK.warn, dashed: true },
  { colour: INK.dark, width: 1 },
];

const picker = $("#run");
const onZoom = enablePeriods(() => draw());

function listRuns() {
  const rows = $$("[data-run]");
  if (picker.length === rows.length + 1) return;
  const chosen = picker.length ? picker.value : ($("[data-in-use]")?.dataset.run ?? "");
  picker.replaceChildren(
    el("option", { value: "" }, "the shipped weights"),
    ...rows.map(({ dataset }) => el("option", { value: dataset.run }, dataset.title)),
  );
  picker.value = chosen;
}

function drawCurves(curves) {
  const x = curves.map(({ round }) => round);
  for (const [name, { y, lines }] of Object.entries(CURVES)) {
    drawChart($(`#${name}-chart`), {
      x: { label: "Round", format: (round) => (round % 1 ? "" : `${round}`) },
      y,
      series: Object.entries(lines).map(([key, label], place) => ({
        ...STYLES[place],
        label,
        x,
        y: curves.map((row) => row[key]),
        shape: x.length > 1 ? "line" : "dot",
      })),
      empty: curves.length ? "This run has no such curve." : "No round has finished yet.",
      csv: address("/training-curves.csv", { run: picker.value }),
    });
  }
}

function drawFallbacks(days) {
  const [x, until] = ["start", "end"].map((edge) => days.map((each) => seconds(each[edge])));
  const bars = (label, figure, colour) => ({
    label,
    x,
    until,
    y: days.map((each) => each[figure] || null),
    shape: "bar",
    colour,
  });
  drawChart($("#fallback-chart"), {
    x: { time: true },
    y: { label: "Estimates", range: [0] },
    series: [bars("All estimates", "estimates", `${INK.main}55`), bars("Fell back", "fell_back", "#7a4500")],
    onZoom,
    empty: "No damage was estimated in this period.",
    csv: address("/fallbacks.csv", period()),
  });
}

const draw = newest(
  () => {
    listRuns();
    return data("/policy", { ...period(), run: picker.value });
  },
  ({ curves, fallbacks }) => {
    drawCurves(curves);
    drawFallbacks(fallbacks);
  },
);

picker.onchange = () => draw();
start(draw);
