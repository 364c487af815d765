// Naming groups, correcting passages, and saving both as a label table.

const MOST_WINDOWS = 500; // of one group in the table; more would only slow the training
const STORES = { names: `sonoscene names ${facts.labelsKey}`, corrections: `sonoscene corrections ${facts.timesKey}` };
const stored = (kind, empty) => JSON.parse(localStorage.getItem(STORES[kind])) ?? empty;
// Names are by label. Corrections are [start, end, name], and a later one wins.
const edits = { names: Object.assign(Object.create(null), stored("names", {})), corrections: stored("corrections", []) };
const tidy = (name) => name.trim().replace(/\s+/g, " ");

function correct(start, end, name) {
  edits.corrections = edits.corrections.filter(([from, to]) => from !== start || to !== end);
  if (name) edits.corrections.push([start, end, name]);
}

function keep() {
  for (const kind in STORES) localStorage.setItem(STORES[kind], JSON.stringify(edits[kind]));
}

function showEdits() {
  const names = [...Object.values(edits.names), ...edits.corrections.map(([, , name]) => name)];
  const scenes = facts.labels.filter((label) => !/^group \d+$|^\(/.test(label));
  byId("names").replaceChildren(...[...new Set([...names, ...scenes])].map((name) => new Option(name)));
  byId("legend").querySelectorAll("span > span").forEach((span, n) => {
    span.textContent = facts.labels[n] + (nameOf(n) === facts.labels[n] ? "" : `: ${nameOf(n)}`);
  });
  byId("corrections").replaceChildren(...edits.corrections.map(([start, end, name]) => {
    const item = document.createElement("li"), remove = document.createElement("button");
    remove.textContent = "Remove";
    remove.addEventListener("click", () => {
      correct(start, end, "");
      keep();
      showEdits();
      fillPassages();
    });
    item.append(`${fullTime(start)} to ${timeOfDay(end)}: ${name} `, remove);
    return item;
  }));
}

function fillPassages() {
  for (const passage of document.querySelectorAll(".passage")) {
    const own = edits.corrections.find(([from, to]) => from === +passage.dataset.start && to === +passage.dataset.end);
    passage.querySelector("input").value = own?.[2] ?? "";
  }
}

// The name of each window that is to be learnt from.
function windowNames() {
  const sizes = facts.labels.map(() => 0), seen = [...sizes];
  for (const label of data.label) sizes[label]++;
  const names = Array.from(data.label, (label) => {
    const [before, after] = [seen[label], ++seen[label]].map((n) => Math.floor((n * MOST_WINDOWS) / sizes[label]));
    return after > before ? edits.names[facts.labels[label]] : undefined;
  });
  for (const [start, end, name] of edits.corrections) {
    for (let row = indexAt(data.start, start); data.start[row] < end; row++) {
      const middle = data.start[row] + data.length[row] / 2;
      if (start <= middle && middle < end) names[row] = name;
    }
  }
  return names;
}

// A row for each run of windows with one name, cut at the ends of the files.
function labelRows() {
  const runs = [], rows = [];
  windowNames().forEach((name, row) => {
    const last = runs.at(-1);
    if (name && last?.name === name && Math.abs(last.end - data.start[row]) < 0.01) last.end = endOf(row);
    else if (name) runs.push({ name, start: data.start[row], end: endOf(row) });
  });
  for (const { name, start, end } of runs) {
    for (let n = indexAt(fileStarts, start); fileStarts[n] < end; n++) {
      const [file, from, to] = facts.files[n];
      const [first, last] = [Math.max(start, from) - from, Math.min(end, to) - from];
      if (last - first >= 0.25) rows.push([facts.folder + file, first.toFixed(3), last.toFixed(3), name, facts.name]);
    }
  }
  return rows;
}

function save() {
  // The leading quote keeps a spreadsheet from taking a name for a formula.
  const cell = (text) => `"${text.replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const rows = labelRows(), scenes = new Set(rows.map((row) => row[3].toLowerCase())).size;
  byId("saved").textContent = rows.length
    ? `Saved ${rows.length} stretch(es) of ${scenes} scene(s).${scenes < 2 ? " Training needs two scenes." : ""}`
    : "Nothing has a name yet.";
  if (!rows.length) return;
  const lines = ["file,start,end,scene,location", ...rows.map((row) => row.map(cell).join(",")), ""];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n")], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
}

function onEdit(input, edit) {
  input.addEventListener("input", () => {
    edit(tidy(input.value));
    keep();
  });
  input.addEventListener("change", () => {
    showEdits();
    show(...shown);
  });
}

for (const group of document.querySelectorAll(".group")) {
  const input = group.querySelector("input"), label = group.dataset.label;
  input.value = edits.names[label] ?? "";
  onEdit(input, (name) => (name ? (edits.names[label] = name) : delete edits.names[label]));
}
for (const passage of document.querySelectorAll(".passage")) {
  const { start, end } = passage.dataset;
  onEdit(passage.querySelector("input"), (name) => correct(+start, +end, name));
  passage.querySelector("button").addEventListener("click", () => showWindow(+start));
}
byId("correct-shown").addEventListener("submit", (event) => {
  event.preventDefault();
  correct(...shown, tidy(event.target.querySelector("input").value));
  event.target.reset();
  keep();
  showEdits();
});
byId("save").addEventListener("click", save);
addEventListener("play", ({ target }) => {
  for (const audio of document.querySelectorAll("audio")) if (audio !== target) audio.pause();
}, true);
fillPassages();
showEdits();
startCharts();
