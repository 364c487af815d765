"""Classifying and surveying, on the field recordings at 48 kHz."""

import sys
from functools import cache, cached_property
from pathlib import Path

import soundfile
import soxr

from support import recipe
from timing import PEERS, Bench, Side

RATE, CLIP_SECONDS = 48_000, 10
PEERS_SHARE = 6  # the slow peers get this small a part of the audio, and so do we beside them
METER = [sys.executable, Path(__file__).with_name("meter.py")]
FROM_PYTHON = "import sys, sonoscene; sonoscene.load_model(sys.argv[1]).classify_file(sys.argv[2])"


class Field(Bench):
    steps = ("classify", "levels", "cores")

    def __init__(self, folder, args, real_data):
        super().__init__(folder, args)
        self.scenes, self.seconds = real_data / "scenes", 60 * args.minutes
        self.file, self.model = cache(self.file), cache(self.model)

    @cached_property
    def clips(self):
        """10 s of each stereo recording in turn, so that any stretch has all the scenes."""
        found = []
        for path in self.scenes.glob("*/*"):
            samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
            if samples.shape[1] == 2:
                samples, size = soxr.resample(samples, rate, RATE), CLIP_SECONDS * RATE
                starts = range(0, len(samples) - size + 1, size)
                found += [(start, path.name, samples[start : start + size]) for start in starts]
        return [clip for *_, clip in sorted(found, key=lambda one: one[:2])]

    def file(self, seconds, channels, first=0, name=None):
        path = self.folder / (name or f"field_{seconds}_{channels}.wav")
        path.parent.mkdir(exist_ok=True)
        with soundfile.SoundFile(path, "w", RATE, channels, "PCM_16") as file:
            for number in range(first, first + seconds // CLIP_SECONDS):
                file.write(self.clips[number % len(self.clips)][:, :channels])
        return path

    def model(self, system):
        work = self.folder / "field"
        options = ["--num-folds=3", f"--systems={system}", "--stop-stage=4"]
        recipe("custom", "--corpus", self.scenes, "--work-dir", work, *options)
        return work / f"exp/{system}/final"

    def side(self, line, channels, share=PEERS_SHARE):
        lengths = self.seconds // share + CLIP_SECONDS, CLIP_SECONDS
        return Side(*([*line, self.file(seconds, channels)] for seconds in lengths))

    def classify(self):
        for system in ("best", "pretrained"):
            for channels, layout in enumerate(("mono", "stereo"), 1):
                self.compare(
                    f"`{system}`, classifying {layout}",
                    Sonoscene=self.side(self.step("classify", self.model(system)), channels),
                    openSMILE=self.side([*PEERS, "compare"], channels),
                )

    def levels(self):
        for title, peer, share in (
            ("A and Fast", "fast", 1),
            ("third octaves", "thirds", PEERS_SHARE),
        ):
            sides = {"Sonoscene": METER, "acoustic-toolbox": [*PEERS, peer]}
            self.compare(
                f"all levels, beside only {title}",
                **{name: self.side(line, 1, share) for name, line in sides.items()},
            )

    def cores(self):
        model, long = self.model("best"), self.file(self.seconds, 1)
        for number in range(self.seconds // CLIP_SECONDS):
            short = self.file(CLIP_SECONDS, 1, number, f"short/{number:05d}.wav").parent
        lines = {
            "classify.py on one file": self.step("classify", model, long),
            "classify.py on short files": self.step("classify", model, short),
            "classify_file in Python": [sys.executable, "-c", FROM_PYTHON, model, long],
            "survey.py on one file": self.step("survey", model, long, self.out),
            "survey.py on short files": self.step("survey", model, short, self.out),
            "survey.py without a model": self.step("survey", long, self.out),
        }
        for name, line in lines.items():
            one, two = (self.best_time(line, cores) for cores in (1, 2))
            self.notes.append(
                f"{name}: {one:.1f} s on one core, and {two:.1f} s on two ({one / two:.2f}x)."
            )
