// The timeline, the spectrum and the hour-by-day view, drawn with BokehJS.

const TICKS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR,
  12 * HOUR, DAY, 2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY, 28 * DAY, 91 * DAY, 364 * DAY];
const RANGE_DB = 60, LEFT = 62, RIGHT = 58, TICK_PIXELS = 80, BIN_PIXELS = 1.5;
const SIDES = ["left", "right", "bottom", "top"], FAR = 1000; // beyond any chart's top or bottom
const { ColumnDataSource, FixedTicker, HoverTool, Palettes, Range1d } = Bokeh;
const timeline = byId("timeline");
const timeRange = new Range1d({ start: whole[0], end: whole[1] });
const hasMouse = matchMedia("(hover: hover)").matches; // a finger's drag has to scroll the page
const nameOf = (label) => edits.names[facts.labels[label]] ?? facts.labels[label];
const bandName = (hz) => (hz < 1000 ? `${hz}` : `${hz / 1000}k`);
const field = (name, transform) => (transform ? { field: name, transform } : { field: name });
const frameWidth = () => Math.max(timeline.clientWidth - LEFT - RIGHT, 200);

// A table with these columns, from an array for each row.
const columns = (names, rows) => Object.fromEntries(names.map((name, n) => [name, rows.map((row) => row[n])]));

function table(...names) {
  const source = new ColumnDataSource({ data: columns(names, []) });
  return { source, fill: (rows) => (source.data = columns(names, rows)) };
}

function chart(height, title, options) {
  const figure = Bokeh.Plotting.figure({
    frame_height: height, sizing_mode: "stretch_width", min_border_left: LEFT, min_border_right: RIGHT,
    min_border_top: 5, min_border_bottom: 5, tools: [], toolbar_location: null, context_menu: null,
    outline_line_color: null, y_axis_label: title, ...options,
  });
  for (const axis of figure.axes) {
    axis.setv({ axis_label_text_font_style: "normal", axis_label_text_font_size: "12px", minor_tick_line_color: null });
  }
  figure.xgrid.visible = false;
  return figure;
}

function setTicks(axis, labels) {
  const ticks = new FixedTicker({ ticks: labels.map(([at]) => at) });
  axis.setv({ ticker: ticks, major_label_overrides: new Map(labels) });
}

function colourScale(figure, palette) {
  const mapper = new Bokeh.LinearColorMapper({ palette, low: 0, high: 1 });
  const look = { width: 10, padding: 2, margin: 0, label_standoff: 4, major_tick_line_color: null };
  const title = { title: "dB", title_text_font_style: "normal", title_standoff: 0 };
  figure.add_layout(new Bokeh.ColorBar({ color_mapper: mapper, ...look, ...title }), "right");
  return mapper;
}

// Shows the column `text`, as text, over the boxes of a table.
function addHover(figure, tips, onTap) {
  const unseen = boxes(figure, tips, null);
  const tooltips = (source, { index }) => {
    const tip = document.createElement("div");
    tip.className = "tip";
    tip.innerText = source.data.text[index];
    return tip;
  };
  figure.add_tools(new HoverTool({ renderers: [unseen], tooltips, point_policy: "follow_mouse", limit: 1 }));
  if (onTap) figure.on_event("tap", onTap);
}

function boxes(figure, { source }, colour, more) {
  const sides = Object.fromEntries(SIDES.map((side) => [side, field(side)]));
  // An outline of the same colour closes the seams between boxes.
  return figure.quad({ ...sides, source, fill_color: colour, line_color: colour, line_width: 1, ...more });
}

function describe(bin) {
  const { first, last, row } = bin, dB = (level) => level.toFixed(1);
  const span = `${fullTime(data.start[first])} to ${timeOfDay(endOf(last))}`;
  const label = (first < last ? "mostly " : "") + nameOf(data.label[row]);
  const [file, fileStart] = facts.files[indexAt(fileStarts, data.start[first] + 1e-6)];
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

function timeTicks([from, to]) {
  const step = TICKS.find((step) => (to - from) / step < frameWidth() / TICK_PIXELS) ?? TICKS.at(-1);
  const pastTick = (time) => ((wallClock(time) % step) + step) % step, labels = [];
  for (let time = from - pastTick(from) + step; time < to; time += step) {
    // After the clocks have changed, the ticks move back onto round times.
    time += pastTick(time) > step / 2 ? step - pastTick(time) : -pastTick(time);
    const text = step < 60 || !hasClock ? timeOfDay(time) : timeOfDay(time).slice(0, 5);
    const date = facts.dated ? dateOf(wallClock(time)) : "";
    labels.push([time, date && step >= DAY ? date : `${text}\n${date}`]);
  }
  return labels;
}

class Timeline {
  constructor(onTap, onDoubleTap, onZoom) {
    Object.assign(this, {
      labels: table(...SIDES, "colour", "alpha"), cells: table(...SIDES, "level"), spread: table(...SIDES),
      lines: table("time", "laeq", "lafmax"), clipped: table("time", "lafmax"), cursor: table(...SIDES),
      directions: table("time", "azimuth", "elevation", "alpha"), tips: table(...SIDES, "text"),
      levelRange: new Range1d({ start: 0, end: 1 }), bandRange: new Range1d({ start: -0.5, end: 30.5 }),
    });
    const panel = (height, title, y_range) => chart(height, title, { x_range: timeRange, y_range });
    const bar = panel(30, "", [0, 1]), spectrogram = panel(160, "Hz", this.bandRange);
    const levels = panel(170, facts.unit, this.levelRange), time = field("time");
    this.panels = [bar, spectrogram, levels];

    bar.yaxis.visible = bar.ygrid.visible = spectrogram.ygrid.visible = false;
    boxes(bar, this.labels, field("colour"), { fill_alpha: field("alpha"), line_alpha: field("alpha") });
    this.scale = colourScale(spectrogram, Palettes.Magma256);
    boxes(spectrogram, this.cells, field("level", this.scale));
    setTicks(spectrogram.yaxes[0], [2, 8, 14, 20, 26].map((band) => [band, bandName(facts.bands[band])]));
    boxes(levels, this.spread, "#ccd3da");
    levels.line({ x: time, y: field("lafmax"), source: this.lines.source, color: "#d9822b" });
    levels.line({ x: time, y: field("laeq"), source: this.lines.source, color: "#111", line_width: 1.4, line_cap: "round" });
    levels.scatter({ x: time, y: field("lafmax"), source: this.clipped.source, marker: "inverted_triangle", size: 7, color: "crimson" });
    if (data.azimuth) {
      const angles = panel(110, "degrees", [-190, 190]), { source } = this.directions;
      for (const [name, color] of [["azimuth", "navy"], ["elevation", "peru"]]) {
        angles.scatter({ x: time, y: field(name), source, size: 3, color, alpha: field("alpha") });
      }
      setTicks(angles.yaxes[0], [-180, -90, 0, 90, 180].map((angle) => [angle, `${angle}`]));
      this.panels.push(angles);
    }
    for (const figure of this.panels) {
      figure.xaxis.visible = figure === this.panels.at(-1);
      boxes(figure, this.cursor, null, { line_color: "#1a8cff", line_width: 2 });
      addHover(figure, this.tips, onTap);
      figure.on_event("doubletap", onDoubleTap);
      figure.on_event("rangesupdate", onZoom);
      if (hasMouse) figure.add_tools(new Bokeh.BoxZoomTool({ dimensions: "width" }));
    }
  }

  draw(shown) {
    const bins = new Bins(shown, Math.round(frameWidth() / BIN_PIXELS));
    const edges = (n) => [bins.from + n * bins.width, bins.from + (n + 1) * bins.width];
    // Bins of the same windows become one box.
    const runs = [];
    bins.windows().forEach((bin, n) => {
      const last = runs.at(-1), [left, right] = edges(n);
      if (bin && last?.first === bin.first && last.last === bin.last) last.right = right;
      else if (bin) runs.push({ ...bin, left, right });
    });
    const heard = runs.filter((run) => run.seconds), middle = (run) => (run.left + run.right) / 2;
    this.labels.fill(runs.map(({ left, right, row }) =>
      [left, right, 0, 1, facts.colours[data.label[row]], data.uncertain[row] ? 0.35 : 1]));
    this.tips.fill(runs.map((run) => [run.left, run.right, -FAR, FAR, describe(run).join("\n")]));
    this.spread.fill(heard.map((run) => [run.left, run.right, run.la90, run.la10]));
    this.lines.fill(heard.flatMap((run, n) => [
      ...(heard[n - 1]?.right < run.left ? [[NaN, NaN, NaN]] : []),
      [run.left, run.laeq, run.lafmax],
      [run.right, run.laeq, run.lafmax],
    ]));
    this.clipped.fill(heard.filter((run) => run.clipped).map((run) => [middle(run), run.lafmax]));
    this.directions.fill((data.azimuth ? heard : []).map(({ row, ...run }) =>
      [middle(run), data.azimuth[row], data.elevation[row], Math.min(1.15 - data.diffuseness[row], 1) || 0]));
    if (heard.length) {
      const least = Math.min(...heard.map((run) => Math.min(run.la90, run.laeq)));
      this.levelRange.setv({ start: least - 3, end: Math.max(...heard.map((run) => run.lafmax)) + 3 });
    }
    const cells = bins.spectra().flatMap((levels, band) =>
      levels.flatMap((level, n) => (level === null ? [] : [[...edges(n), band - 0.5, band + 0.5, level]])));
    if (cells.length) {
      const top = cells.reduce((most, cell) => Math.max(most, cell[4]), -Infinity);
      this.scale.setv({ low: top - RANGE_DB, high: top });
      this.bandRange.end = cells.at(-1)[3];
    }
    this.cells.fill(cells);
    timeRange.setv({ start: shown[0], end: shown[1] });
    setTicks(this.panels.at(-1).xaxes[0], timeTicks(shown));
  }

  mark(row) {
    this.cursor.fill(row === null ? [] : [[data.start[row], endOf(row), -FAR, FAR]]);
  }
}

class Spectrum {
  constructor() {
    this.bars = table(...SIDES, "text");
    this.range = new Range1d({ start: 0, end: 1 });
    const options = { x_range: [-0.6, facts.bands.length - 0.4], y_range: this.range, x_axis_label: "third octave, Hz" };
    this.figure = chart(150, facts.unit, options);
    const every = frameWidth() < 400 ? 6 : 3;
    setTicks(this.figure.xaxes[0], facts.bands.map((hz, n) => [n, bandName(hz)]).filter(([n]) => n % every === 2));
    boxes(this.figure, this.bars, "#3a7cb8");
    addHover(this.figure, this.bars);
  }

  draw(shown) {
    const levels = new Bins(shown, 1).spectra().map(([level]) => level);
    const known = levels.filter((level) => level !== null), top = Math.max(...known);
    const bottom = Math.max(Math.min(...known), top - 80) - 5;
    if (known.length) this.range.setv({ start: bottom, end: top + 3 });
    this.bars.fill(levels.flatMap((level, n) =>
      level > bottom && level !== null ? [[n - 0.4, n + 0.4, bottom, level, `${facts.bands[n]} Hz: ${level.toFixed(0)} dB`]] : []));
  }
}

// `onPick` gets the time of the first window in the hour that is tapped.
function hoursChart(onPick) {
  const firstDay = Math.floor(wallClock(whole[0]) / DAY), hours = [];
  data.laeq.forEach((level, row) => {
    if (Number.isNaN(level)) return;
    const hour = Math.floor(wallClock(data.start[row] + data.length[row] / 2) / HOUR) - 24 * firstDay;
    const own = (hours[hour] ??= { hour, start: data.start[row], energy: 0, seconds: 0 });
    own.energy += data.length[row] * energy(level);
    own.seconds += data.length[row];
  });
  const days = Math.max(Math.ceil(hours.length / 24), 1), height = Math.min(70 + 14 * days, 700);
  const dayName = (day) => (facts.dated ? dateOf((firstDay + day) * DAY) : `day ${day + 1}`);
  const figure = chart(height, "", { x_range: [0, 24], y_range: [days, 0], x_axis_label: "hour of the day" });
  const cells = table(...SIDES, "level", "text");
  cells.fill(Object.values(hours).map(({ hour, ...own }) => {
    const [day, left, level] = [Math.floor(hour / 24), hour % 24, decibels(own.energy, own.seconds)];
    return [left, left + 1, day + 1, day, level, `${dayName(day)} ${left}:00\nLAeq ${level.toFixed(1)}`];
  }));
  const { level } = cells.source.data, scale = colourScale(figure, Palettes.Viridis256);
  if (level.length) scale.setv({ low: Math.min(...level) - 0.5, high: Math.max(...level) + 0.5 });
  boxes(figure, cells, field("level", scale), { line_color: "#fff" });
  figure.ygrid.visible = false;
  const every = Math.ceil((14 * days) / height), counting = (count) => [...Array(count).keys()];
  setTicks(figure.xaxes[0], counting(9).map((n) => [3 * n, `${3 * n}`]));
  setTicks(figure.yaxes[0], counting(days).filter((day) => day % every === 0).map((day) => [day + 0.5, dayName(day)]));
  addHover(figure, cells, ({ x, y }) => {
    const own = hours[24 * Math.floor(y) + Math.floor(x)];
    if (own) onPick(own.start);
  });
  return figure;
}
