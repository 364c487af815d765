"""The Python peers, as programs: peers.py NAME ARGUMENTS... Everything is read as float32."""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np


def features(conf, data, output):
    """Read each segment with soundfile, compute the reference, and write an archive."""
    import kaldiio
    import soundfile

    import references

    entries = dict(line.split() for line in Path(data, "wav.scp").read_text().splitlines())
    options = {"filters": references.dirac_filters()} if conf == "dirac" else {}
    with kaldiio.WriteHelper(f"ark:{output}") as write:
        for key, recording, start, end in map(
            str.split, Path(data, "segments").read_text().splitlines()
        ):
            with soundfile.SoundFile(entries[recording]) as file:
                rate = file.samplerate
                file.seek(int(float(start) * rate))
                samples = file.read(
                    int((float(end) - float(start)) * rate), "float32", always_2d=True
                )
            if conf == "dirac":
                tracks = [samples]
            elif samples.shape[1] == 2:
                left, right = samples.T
                tracks = [(left + right) / 2, *([left, right] if conf == "amfb" else [])]
            else:
                tracks = [samples[:, 0]]
            for number, track in enumerate(tracks):
                write(f"{key}-{number}", getattr(references, conf)(track, rate, **options))


def read(scp):
    import kaldiio

    return [matrix for _, matrix in kaldiio.load_scp_sequential(str(scp))]


def train(covariance, iterations, tolerance, scp, output, seed=0):
    from sklearn.mixture import GaussianMixture

    warnings.simplefilter("ignore")
    size, added = {"full": (10, 1e-6), "diag": (16, 1e-3)}[covariance]
    options = {"max_iter": int(iterations), "tol": float(tolerance), "reg_covar": added}
    mixture = GaussianMixture(size, covariance_type=covariance, random_state=int(seed), **options)
    Path(output).write_bytes(pickle.dumps(mixture.fit(np.concatenate(read(scp)))))


def score(model, scenes, scp):
    mixture = pickle.loads(Path(model).read_bytes())
    means = [[mixture.score(frames) for _ in range(int(scenes))] for frames in read(scp)]
    print(np.mean(means))


def blocks(path, seconds):
    """Mono, and the rate."""
    import soundfile

    with soundfile.SoundFile(path) as file:
        for block in file.blocks(seconds * file.samplerate, dtype="float32", always_2d=True):
            yield block @ np.full(file.channels, 1 / file.channels, np.float32), file.samplerate


def compare(path):
    """The ComParE statistics of each 10 s, without a classifier."""
    import opensmile

    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)
    for block, rate in blocks(path, 10):
        smile(block, rate)


def fast(path):
    from acoustic_toolbox import Signal

    for block, rate in blocks(path, 10):
        Signal(block, rate).weigh("A").fast_levels()


def thirds(path):
    from acoustic_toolbox import Signal

    for block, rate in blocks(path, 10):
        Signal(block, rate).third_octaves()[1].leq()


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).resolve().parents[2] / ".tools/peers"))
    programs = features, train, score, compare, fast, thirds
    {program.__name__: program for program in programs}[sys.argv[1]](*sys.argv[2:])
