"""Simulated inputs for the benchmark, each at a large size and at a tiny one for start-up."""

from functools import cache

import numpy as np
import soundfile

import simulate
from support import read_scp, run, write_archive, write_lists

GMM_CLIPS = 120  # of 1400 frames: 168,000, as for a scene of EigenScape


class Inputs:
    def __init__(self, folder, minutes):
        self.folder, self.minutes = folder, minutes
        for name in ("audio", "features", "frames"):
            setattr(self, name, cache(getattr(self, name)))

    def audio(self, kind, large):
        """A data directory of 30 s segments: foa and stereo are 24-bit, and mono is 16-bit."""
        data = self.folder / f"{kind}_{'large' if large else 'tiny'}"
        rate, channels, subtype = {
            "foa": (48_000, 4, "PCM_24"),
            "stereo": (44_100, 2, "PCM_24"),
            "mono": (24_000, 1, "PCM_16"),
        }[kind]
        names = [f"r{n:03d}" for n in range(self.minutes * 2 if large else 1)]
        seconds = 30 if large else 1
        data.mkdir(exist_ok=True)
        for number, name in enumerate(names):
            clip = simulate.Clip(number % 8, number // 8 % 6, number, seconds)
            samples = np.vstack(list(simulate.blocks(clip, rate, max(channels, 2))))
            soundfile.write(data / f"{name}.wav", samples[:, :channels], rate, subtype)
        return write_lists(
            data,
            wav_scp={name: data / f"{name}.wav" for name in names},
            segments={name: f"{name} 0 {seconds}" for name in names},
            utt2scene={name: number % 8 for number, name in enumerate(names)},
            reco2layout=dict.fromkeys(names, {4: "ambix", 2: "stereo", 1: "mono"}[channels]),
        )

    def features(self, conf, kind, large):
        output = self.folder / f"{conf}_{'large' if large else 'tiny'}"
        run("steps/make_feats.py", "--config", conf, self.audio(kind, large), output)
        return output

    def frames(self, conf, kind):
        """Standardised 60-column features: to train on, held out, tiny, and as eight scenes."""
        clips = list(read_scp(self.features(conf, kind, True) / "feats.scp").values())
        clips = [clips[n % len(clips)][:1400] for n in range(GMM_CLIPS)]
        mean, scale = np.vstack(clips).mean(axis=0), np.vstack(clips).std(axis=0)
        whole = {f"u{n:03d}": (clip - mean) / scale for n, clip in enumerate(clips)}
        held_out = np.arange(1400) // 20 % 3 == 1
        parts = {
            "all": whole,
            "seen": {key: frames[~held_out] for key, frames in whole.items()},
            "unseen": {key: frames[held_out] for key, frames in whole.items()},
            "tiny": {"u000": whole["u000"][:20]},
            "long": {f"{key}-{copy}": frames for key, frames in whole.items() for copy in range(4)},
        }
        made = {
            name: write_archive(self.folder / f"{conf}_{name}_frames", own, dict.fromkeys(own, "a"))
            for name, own in parts.items()
        }
        scenes = {key: number % 8 for number, key in enumerate(whole)}
        return made | {"scenes": write_archive(self.folder / f"{conf}_scenes", whole, scenes)}
