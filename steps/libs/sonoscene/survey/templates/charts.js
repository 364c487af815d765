// The timeline, the spectrum and the hour-by-day view.

const TICKS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR,
  12 * HOUR, DAY, 2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY, 28 * DAY, 91 * DAY, 364 * DAY];
const RANGE_DB = 60, PRINT_WIDTH = 680, PRINTED_PERIODS = 700;
const CONFIG = { displayModeBar: false, doubleClick: false, showTips: false };
const FONT = { family: "system-ui, sans-serif", size: 12, color: "#1c2530" };
const timeline = byId("timeline");
const nameOf = (label) => edits.names[facts.labels[label]] ?? facts.labels[label];
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;"); // Plotly reads tags
const bandName = (hz) => (hz < 1000 ? `${hz}` : `${hz / 1000}k`);
const colourBar = (place) => ({ title: { text: "dB" }, thickness: 10, xpad: 4, outlinewidth: 0, ...place });
let shown = whole, cursor = null, printing = false;

const chartWidth = () => (printing ? PRINT_WIDTH : timeline.clientWidth);

function describe(bin) {
  const { first, last, row } = bin, dB = (level) => level.toFixed(1);
  const span = `${fullTime(data.start[first])} to ${timeOfDay(endOf(last))}`;
  const label = (first < last ? "mostly " : "") + nameOf(data.label[row]);
  const [file, fileStart] = facts.files.findLast(([, start]) => start <= data.start[first] + 1e-6);
  return [
    span,
    label + (data.uncertain[row] ? " (uncertain)" : ""),
    data.source[row] && `sounds like ${facts.sources[data.source[row] - 1]}`,
    bin.seconds && `LAeq ${dB(bin.laeq)}, LAFmax ${dB(bin.lafmax)}`,
    bin.seconds && first === last && `LA10 ${dB(bin.la10)}, LA90 ${dB(bin.la90)}`,
    bin.clipped && "clipped",
    first === last && `${file} at ${(data.start[first] - fileStart).toFixed(0)} s`,
  ].filter(Boolean);
}

function timeAxis([from, to]) {
  const step = TICKS.find((step) => (to - from) / step < chartWidth() / 95) ?? TICKS.at(-1);
  const tickvals = [], ticktext = [];
  const pastTick = (time) => ((wallClock(time) % step) + step) % step;
  for (let time = from - pastTick(from) + step; time < to; time += step) {
    // After the clocks have changed, the ticks move back onto round times.
    time += pastTick(time + step / 2) < step / 2 ? step - pastTick(time) : -pastTick(time);
    const text = step < 60 || !hasClock ? timeOfDay(time) : timeOfDay(time).slice(0, 5);
    const date = facts.dated ? dateOf(wallClock(time)) : "";
    tickvals.push(time);
    ticktext.push(date && step >= DAY ? date : `${text}<br>${date}`);
  }
  return { range: [from, to], tickvals, ticktext, tickangle: 0, zeroline: false };
}

function labelTrace(bins, windows) {
  // Each label has two steps of the colour scale: certain, then pale.
  const pale = (colour) => `rgba(${colour.match(/\w\w/g).map((hex) => parseInt(hex, 16))},0.35)`;
  const steps = facts.colours.flatMap((colour) => [colour, pale(colour)]);
  return {
    type: "heatmap", x: bins.times, yaxis: "y", showscale: false, hoverinfo: "skip",
    z: [windows.map((bin) => bin && 2 * data.label[bin.row] + data.uncertain[bin.row])],
    zmin: -0.5, zmax: steps.length - 0.5,
    colorscale: steps.flatMap((colour, n) => [[n / steps.length, colour], [(n + 1) / steps.length, colour]]),
  };
}

function levelTraces(bins, windows) {
  const line = (name, level, more) => ({
    name, x: bins.times, y: windows.map((bin) => (bin?.seconds ? bin[level] : null)), yaxis: "y3",
    mode: "lines", hoverinfo: "skip", ...more,
  });
  const isAlone = (bin, n) => bin && !windows[n - 1] && !windows[n + 1];
  return [
    {
      type: "bar", name: "LA90 to LA10", x: bins.times, yaxis: "y3", width: bins.width, hoverinfo: "skip",
      y: windows.map((bin) => (bin?.seconds ? bin.la10 - bin.la90 : null)),
      base: windows.map((bin) => (bin?.seconds ? bin.la90 : null)),
      marker: { color: "#ccd3da", line: { color: "#ccd3da", width: 0.5 } },
    },
    line("LAFmax", "lafmax", { line: { color: "#d9822b", width: 1, shape: "hvh" } }),
    line("LAeq", "laeq", {
      mode: "lines+markers", line: { color: "#111", width: 1.3, shape: "hvh" },
      marker: { size: windows.map((bin, n) => (isAlone(bin, n) ? 4 : 0)), opacity: 1, line: { width: 0 } },
    }),
    {
      ...line("clipped", "lafmax", { mode: "markers", marker: { symbol: "triangle-down", color: "crimson" } }),
      y: windows.map((bin) => (bin?.clipped && bin.seconds ? bin.lafmax : null)),
      visible: windows.some((bin) => bin?.clipped),
    },
  ];
}

function directionTraces(bins, windows) {
  const angles = (name, color) => ({
    name, x: bins.times, y: windows.map((bin) => bin && data[name][bin.row]), yaxis: "y4",
    mode: "markers", hoverinfo: "skip",
    marker: { color, size: 4, opacity: windows.map((bin) => Math.min(1.15 - data.diffuseness[bin?.row], 1) || 0) },
  });
  return data.azimuth ? [angles("azimuth", "navy"), angles("elevation", "peru")] : [];
}

function drawTimeline() {
  const bins = new Bins(shown, Math.round((chartWidth() - 100) / 1.5));
  const windows = bins.windows(), spectra = bins.spectra();
  const heard = spectra.filter((band, n) => n < 20 || band.some((level) => level !== null));
  const top = heard.flat().reduce((most, level) => Math.max(most, level ?? most), facts.floor);
  const rows = data.azimuth ? [[0.94, 1], [0.6, 0.92], [0.26, 0.57], [0, 0.22]] : [[0.92, 1], [0.48, 0.89], [0, 0.44]];
  const bands = facts.bands.map(bandName), marked = [2, 8, 14, 20, 26];
  const traces = [
    labelTrace(bins, windows),
    {
      type: "heatmap", x: bins.times, z: heard, yaxis: "y2", zmin: top - RANGE_DB, zmax: top, hoverinfo: "skip",
      colorscale: [[0, "#000004"], [0.25, "#51127c"], [0.5, "#b73779"], [0.75, "#fc8961"], [1, "#fcfdbf"]],
      colorbar: colourBar({ y: rows[1][0], yanchor: "bottom", len: rows[1][1] - rows[1][0], ypad: 0 }),
    },
    ...levelTraces(bins, windows),
    ...directionTraces(bins, windows),
    // An unseen row of points for each chart carries the text that hovering shows.
    ...rows.map((_, n) => ({
      x: bins.times, yaxis: `y${n ? n + 1 : ""}`, mode: "markers", marker: { opacity: 0 }, showlegend: false,
      y: windows.map((bin) => bin && [0, 15, bin.laeq, 0][n]), hoverinfo: "text",
      text: windows.map((bin) => (bin ? describe(bin).map(asText).join("<br>") : "")),
    })),
  ];
  const axis = (n, text, more) => ({ domain: rows[n], title: { text, standoff: 2 }, fixedrange: true, ...more });
  Plotly.react(timeline, traces, {
    width: chartWidth(), height: data.azimuth ? 580 : 460, font: FONT, hovermode: "x",
    margin: { l: 52, r: 48, t: 4, b: 40, autoexpand: true }, hoverlabel: { bgcolor: "#fff", align: "left" },
    legend: { orientation: "h", x: 0, y: -0.11, yanchor: "top" },
    xaxis: { ...timeAxis(shown), anchor: `y${rows.length}` },
    yaxis: axis(0, "", { visible: false, range: [-0.5, 0.5] }),
    yaxis2: axis(1, "Hz", { tickvals: marked, ticktext: marked.map((n) => bands[n]), showgrid: false, zeroline: false, range: [-0.5, heard.length - 0.5] }),
    yaxis3: axis(2, facts.unit, { zeroline: false }),
    ...(data.azimuth && { yaxis4: axis(3, "degrees", { range: [-190, 190], dtick: 90 }) }),
    shapes: cursor === null ? [] : [{
      type: "rect", x0: data.start[cursor], x1: endOf(cursor), yref: "paper", y0: 0, y1: 1, line: { color: "#1a8cff" },
    }],
  }, CONFIG);
}

function drawSpectrum() {
  const levels = new Bins(shown, 1).spectra().map(([level]) => level);
  const known = levels.filter((level) => level !== null), top = Math.max(...known);
  const bottom = Math.max(Math.min(...known), top - 80) - 5;
  Plotly.react("spectrum", [{
    type: "bar", x: facts.bands.map(bandName), y: levels.map((level) => level && level - bottom), base: bottom,
    customdata: levels, hovertemplate: "%{x} Hz: %{customdata:.0f} dB<extra></extra>", marker: { color: "#3a7cb8" },
  }], {
    width: chartWidth(), height: 210, font: FONT, margin: { l: 52, r: 48, t: 4, b: 42 },
    xaxis: { type: "category", title: { text: "third octave, Hz" }, tick0: 2, dtick: chartWidth() < 500 ? 6 : 3, fixedrange: true },
    yaxis: { title: { text: facts.unit, standoff: 2 }, range: [bottom, top + 3], fixedrange: true, zeroline: false },
  }, CONFIG);
}

function drawHours() {
  const firstDay = Math.floor(wallClock(whole[0]) / DAY);
  const days = Array.from({ length: Math.floor(wallClock(whole[1] - 1) / DAY) - firstDay + 1 }, () =>
    Array.from({ length: 24 }, () => ({ energy: 0, seconds: 0 })));
  data.laeq.forEach((level, row) => {
    const hour = Math.floor(wallClock(data.start[row] + data.length[row] / 2) / HOUR) - 24 * firstDay;
    const own = days[Math.floor(hour / 24)]?.[hour % 24];
    if (!own || Number.isNaN(level)) return;
    own.start ??= data.start[row];
    own.energy += data.length[row] * energy(level);
    own.seconds += data.length[row];
  });
  const names = days.map((_, n) => (facts.dated ? dateOf((firstDay + n) * DAY) : `day ${n + 1}`));
  return Plotly.react("hours", [{
    type: "heatmap", x0: 0.5, y: names, z: days.map((day) => day.map((own) => decibels(own.energy, own.seconds))),
    customdata: days.map((day) => day.map((own) => own.start)), text: days.map((day) => day.map((_, hour) => `${hour}:00`)),
    colorscale: "Viridis", xgap: 1, ygap: days.length < 60 ? 1 : 0, colorbar: colourBar({ ypad: 0 }), hoverongaps: false,
    hovertemplate: "%{y} %{text}<br>LAeq %{z:.1f}<extra></extra>",
  }], {
    width: chartWidth(), height: Math.min(110 + 16 * days.length, 800), font: FONT, margin: { l: 78, r: 48, t: 4, b: 42 },
    xaxis: { title: { text: "hour of the day" }, range: [0, 24], dtick: 3, fixedrange: true, showgrid: false, zeroline: false },
    yaxis: { type: "category", autorange: "reversed", fixedrange: true, showgrid: false },
  }, CONFIG);
}

function show(from, to) {
  const width = Math.min(Math.max(to - from, data.length[0]), whole[1] - whole[0]);
  const start = Math.min(Math.max((from + to - width) / 2, whole[0]), whole[1] - width);
  shown = [start, start + width];
  drawTimeline();
  drawSpectrum();
}

function moveCursor(row) {
  cursor = Math.min(Math.max(row, 0), count - 1);
  const [bin] = new Bins([data.start[cursor], data.start[cursor] + data.length[cursor] / 2], 1).windows();
  byId("readout").textContent = describe(bin).join("; ");
  const isShown = shown[0] <= data.start[cursor] && endOf(cursor) <= shown[1];
  isShown ? drawTimeline() : zoom(1, data.start[cursor] + data.length[cursor] / 2);
}

// About the cursor if there is one, and else about the window nearest to the middle.
function zoom(factor, centre) {
  const middle = (shown[0] + shown[1]) / 2, half = (factor * (shown[1] - shown[0])) / 2;
  const row = cursor ?? indexAt(data.start, middle);
  centre ??= factor < 1 ? data.start[row] + data.length[row] / 2 : middle;
  show(centre - half, centre + half);
}

function pan(share) {
  const step = share * (shown[1] - shown[0]);
  cursor = null;
  show(shown[0] + step, shown[1] + step);
}

function stepCursor(direction) {
  if (cursor === null) return moveCursor(indexAt(data.start, (shown[0] + shown[1]) / 2));
  const far = indexAt(data.start, data.start[cursor] + (direction * (shown[1] - shown[0])) / 100);
  moveCursor(direction > 0 ? Math.max(far, cursor + 1) : Math.min(far, cursor - 1));
}

function showWindow(start) {
  const row = indexAt(data.start, start + 1e-6);
  show(start - 10 * data.length[row], start + 11 * data.length[row]);
  moveCursor(row);
  timeline.focus();
}

const KEYS = {
  Home: () => show(...whole),
  "+": () => zoom(1 / 3),
  "=": () => zoom(1 / 3),
  "-": () => zoom(3),
  PageUp: () => pan(-0.8),
  PageDown: () => pan(0.8),
  ArrowLeft: () => stepCursor(-1),
  ArrowRight: () => stepCursor(1),
};

function drawAll() {
  show(...shown);
  return hasClock ? drawHours() : null;
}

async function startCharts() {
  byId("by-hour").hidden = !hasClock;
  const hours = await drawAll();
  hours?.on("plotly_click", ({ points: [{ customdata: start }] }) => {
    show(start, start + HOUR);
    timeline.focus();
  });
  timeline.on("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change) show(change["xaxis.range[0]"], change["xaxis.range[1]"]);
  });
  timeline.on("plotly_click", ({ points: [{ x }], event }) =>
    event.detail > 1 ? KEYS.Home() : moveCursor(indexAt(data.start, x)));
  timeline.on("plotly_doubleclick", KEYS.Home);
  timeline.addEventListener("keydown", (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    KEYS[event.key]();
  });
  for (const button of byId("zoom").children) button.addEventListener("click", KEYS[button.dataset.key]);
  addEventListener("resize", drawAll);
  for (const [event, state] of [["beforeprint", true], ["afterprint", false]]) {
    addEventListener(event, () => {
      const periods = document.querySelector("details");
      if (state && periods?.querySelectorAll("tr").length <= PRINTED_PERIODS) periods.open = true;
      printing = state;
      drawAll();
    });
  }
  document.body.dataset.ready = "true";
}
