// The survey's columns, its clock, and its windows pooled into bins of time.
// Times are seconds into the survey.

const HOUR = 3600, DAY = 86400;
const LONGEST_SCHEDULE = 6 * HOUR;
const byId = (id) => document.getElementById(id);
const facts = JSON.parse(byId("facts").textContent);
const data = {};
for (const { dataset, textContent } of document.querySelectorAll("script[data-kind]")) {
  const text = atob(textContent), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  data[dataset.name] = new window[`${dataset.kind}Array`](bytes.buffer);
}
for (const name of ["laeq", "la10", "la90", "lafmax"]) {
  data[name] = new Float32Array(data[name]).map((hundredths) => (hundredths > -(2 ** 15) ? hundredths / 100 : NaN));
}
const count = data.start.length;
const endOf = (i) => data.start[i] + data.length[i];
const whole = [data.start[0], endOf(count - 1)];
const fileStarts = facts.files.map(([, start]) => start);
const hasClock = facts.clockChanges.length > 0;
const energy = (level) => Math.exp((level * Math.LN10) / 10);
const decibels = (sum, seconds) => (seconds ? 10 * Math.log10(sum / seconds) : null);

function wallClock(time) {
  const change = facts.clockChanges.findLast(([from]) => from <= time) ?? facts.clockChanges[0];
  return time + (change?.[1] ?? 0);
}

const dateOf = (wall) => new Date(1000 * Math.round(wall)).toISOString().slice(0, 10);

function timeOfDay(time) {
  const text = new Date(1000 * Math.round(wallClock(time))).toISOString();
  return hasClock ? text.slice(11, 19) : Math.floor(Math.round(time) / HOUR) + text.slice(13, 19);
}

const fullTime = (time) => (facts.dated ? `${dateOf(wallClock(time))} ` : "") + timeOfDay(time);

// The last of some rising times that is not after `time`, or else the first.
function indexAt(starts, time) {
  let [low, high] = [0, starts.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    [low, high] = starts[middle] <= time ? [middle, high] : [low, middle - 1];
  }
  return low;
}

// The longest gap that counts as a pause of the recorder's schedule.
const longestPause = (() => {
  const gaps = data.start.map((start, i) => (i ? start - endOf(i - 1) : 0)).filter((gap) => gap > 1);
  const usual = gaps.length > 2 ? gaps.sort()[gaps.length >> 1] : 0;
  return usual <= LONGEST_SCHEDULE ? 1.5 * usual : 0;
})();

class Bins {
  // Where windows are wide enough to see, a bin is narrower than they are.
  constructor([from, to], size) {
    Object.assign(this, { from, to, size, width: (to - from) / size });
    this.fromAfar = data.length[0] < 2 * this.width;
  }

  // Calls `visit(row, bin, seconds)` for each row of a series and each bin that shows it.
  each(starts, lengths, visit) {
    for (let row = indexAt(starts, this.from); starts[row] < this.to; row++) {
      const end = starts[row] + lengths[row];
      const bridged = this.fromAfar && starts[row + 1] - end <= longestPause;
      const first = (starts[row] - this.from) / this.width;
      const last = ((bridged ? starts[row + 1] : end) - this.from) / this.width;
      const firstBin = last - first >= 1 ? Math.round(first) : Math.floor(first);
      const endBin = last - first >= 1 ? Math.round(last) : firstBin + 1;
      for (let bin = Math.max(firstBin, 0); bin < Math.min(endBin, this.size); bin++) {
        visit(row, bin, lengths[row]);
      }
    }
  }

  // For each bin: its commonest label with one such window, and its levels. Null in a gap.
  windows() {
    const bins = Array(this.size).fill(null);
    this.each(data.start, data.length, (row, bin, seconds) => {
      const own = (bins[bin] ??= {
        first: row, row, votes: new Uint32Array(facts.labels.length), seconds: 0, energy: 0, la10: 0, la90: 0, lafmax: -Infinity,
      });
      if (++own.votes[data.label[row]] > own.votes[data.label[own.row]]) own.row = row;
      own.last = row;
      own.clipped ||= data.clipped[row];
      if (Number.isNaN(data.laeq[row])) return;
      own.seconds += seconds;
      own.energy += seconds * energy(data.laeq[row]);
      own.la10 += seconds * data.la10[row];
      own.la90 += seconds * data.la90[row];
      own.lafmax = Math.max(own.lafmax, data.lafmax[row]);
    });
    for (const own of bins.filter((own) => own?.seconds)) {
      own.laeq = decibels(own.energy, own.seconds);
      own.la10 /= own.seconds;
      own.la90 /= own.seconds;
    }
    return bins;
  }

  // The level of each band in each bin.
  spectra() {
    const bands = facts.bands.length, energies = Float64Array.from({ length: 256 }, (_, n) => energy(n));
    const sums = new Float64Array(this.size * bands), times = new Float64Array(this.size * bands);
    const [starts, lengths, spectra] = data.secondSpectra && !this.fromAfar
      ? [data.secondStart, data.secondLength, data.secondSpectra]
      : [data.start, data.length, data.spectra];
    this.each(starts, lengths, (row, bin, seconds) => {
      for (let band = 0; band < bands; band++) {
        const steps = spectra[row * bands + band];
        if (!steps) continue;
        sums[bin * bands + band] += seconds * energies[steps];
        times[bin * bands + band] += seconds;
      }
    });
    return facts.bands.map((_, band) => Array.from({ length: this.size }, (_, bin) => {
      const level = decibels(sums[bin * bands + band], times[bin * bands + band]);
      return level === null ? null : level + facts.floor;
    }));
  }
}
