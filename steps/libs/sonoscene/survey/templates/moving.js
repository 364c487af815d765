// Zooming, and moving the cursor, by mouse, button and key.

const PRINTED_PERIODS = 700, PRINT_WIDTH = 680;
let shown = whole, cursor = null, charts, spectrum;

function show(from, to) {
  const width = Math.min(Math.max(to - from, data.length[0]), whole[1] - whole[0]);
  const start = Math.min(Math.max((from + to - width) / 2, whole[0]), whole[1] - width);
  shown = [start, start + width];
  charts.draw(shown);
  charts.mark(cursor);
  spectrum.draw(shown);
}

function moveCursor(row) {
  cursor = Math.min(Math.max(row, 0), count - 1);
  const [bin] = new Bins([data.start[cursor], data.start[cursor] + data.length[cursor] / 2], 1).windows();
  byId("readout").textContent = describe(bin).join("; ");
  const isShown = shown[0] <= data.start[cursor] && endOf(cursor) <= shown[1];
  isShown ? charts.mark(cursor) : zoom(1, data.start[cursor] + data.length[cursor] / 2);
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

async function startCharts() {
  Bokeh.set_log_level("warn");
  byId("by-hour").hidden = !hasClock;
  byId("directions").hidden = !data.azimuth;
  const onTap = ({ x }) => moveCursor(indexAt(data.start, x));
  charts = new Timeline(onTap, KEYS.Home, () => show(timeRange.start, timeRange.end));
  spectrum = new Spectrum();
  show(...whole);
  const column = new Bokeh.Column({ children: charts.panels, sizing_mode: "stretch_width" });
  await Bokeh.Plotting.show(column, timeline);
  await Bokeh.Plotting.show(spectrum.figure, byId("spectrum"));
  const onPick = (start) => {
    show(start, start + HOUR);
    timeline.focus();
  };
  if (hasClock) await Bokeh.Plotting.show(hoursChart(onPick), byId("hours"));

  timeline.addEventListener("keydown", (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    KEYS[event.key]();
  });
  for (const button of byId("zoom").children) button.addEventListener("click", KEYS[button.dataset.key]);
  addEventListener("resize", () => show(...shown));
  addEventListener("beforeprint", () => {
    const periods = document.querySelector("details");
    if (periods?.querySelectorAll("tr").length <= PRINTED_PERIODS) periods.open = true;
    document.body.style.setProperty("--print-zoom", Math.min(PRINT_WIDTH / timeline.clientWidth, 1));
    document.body.style.setProperty("--chart-width", `${timeline.clientWidth}px`);
  });
  document.body.dataset.ready = "true";
}
