"""The steps of the two papers, on simulated audio."""

from itertools import product

import numpy as np
import safetensors.numpy

import kaldi_tdnn
from inputs import Inputs
from support import KALDI_BIN, read_list, read_scp, run
from timing import PEERS, Bench, Side


class Papers(Bench):
    steps = ("dirac", "mfcc", "amfb", "gmm", "tdnn", "jobs")

    def __init__(self, folder, args):
        super().__init__(folder, args)
        self.inputs = Inputs(folder, args.minutes)

    def features(self, title, conf, kind, peer, **others):
        data = [self.inputs.audio(kind, large) for large in (True, False)]
        sides = {
            "Sonoscene": Side(*(self.ours("make_feats", f"--config={conf}", d) for d in data)),
            peer: Side(*([*PEERS, "features", conf, d, self.folder / "peer.ark"] for d in data)),
        }
        self.compare(
            title, **sides, **{name: Side(*map(line, data)) for name, line in others.items()}
        )

    def dirac(self):
        self.features("DirAC, 24-bit first order", "dirac", "foa", "SciPy")

    def mfcc(self):
        def kaldi(data):
            options = "--sample-frequency=24000 --frame-length=85.34 --frame-shift=21.34 --dither=0"
            options += " --num-mel-bins=128 --num-ceps=20 --window-type=hanning --use-energy=false"
            files = [f"scp:{data}/wav.scp", f"ark:{self.folder}/peer.ark"]
            return [KALDI_BIN / "compute-mfcc-feats", *options.split(), *files]

        self.features("MFCC, 24-bit first order", "mfcc", "foa", "librosa")
        self.features("MFCC, 16-bit mono at 24 kHz", "mfcc", "mono", "librosa", Kaldi=kaldi)
        self.features("baseline MFCC, 24-bit stereo", "mfcc_baseline", "stereo", "librosa")

    def amfb(self):
        self.features("AMFB, three tracks of 24-bit stereo", "amfb", "stereo", "librosa + SciPy")

    def gmm(self):
        self.mixture("full", self.inputs.frames("dirac", "foa"), size=10, iterations=12)
        self.mixture("diag", self.inputs.frames("mfcc_baseline", "stereo"), size=16, iterations=40)

    def mixture(self, kind, data, size, iterations):
        scp = {name: folder / "feats.scp" for name, folder in data.items()}
        conf, model, pickled = f"--config=gmm_{kind}", self.folder / "gmm", self.folder / "peer.pkl"
        counts, sizes, global_gmm = (iterations + 2, 2), ("long", "tiny"), self.folder / "kaldi.gmm"

        def kaldi_training(count):
            options = [f"--num-gauss={size}", f"--num-gauss-init={size}", f"--num-iters={count}"]
            options += [f"--num-threads={self.args.cores}", f"scp:{scp['all']}", global_gmm]
            return [KALDI_BIN / "gmm-global-init-from-feats", *options]

        def kaldi_scoring(name):
            line = [
                KALDI_BIN / "gmm-global-get-frame-likes",
                global_gmm,
                f"scp:{scp[name]}",
                "ark:/dev/null",
            ]
            return ["bash", "-ec", 'for _ in {1..8}; do "$@"; done', "bash", *line]

        def our_training(count):
            return self.ours(
                "train_gmm", conf, f"--num-iters={count}", "--tolerance=0", data["all"]
            )

        training = {
            "Sonoscene": our_training,
            "scikit-learn": lambda count: [*PEERS, "train", kind, count, 0, scp["all"], pickled],
        }
        scoring = {
            "Sonoscene": lambda name: self.ours("decode", model, data[name]),
            "scikit-learn": lambda name: [*PEERS, "score", pickled, 8, scp[name]],
        }
        if kind == "diag":  # conda-forge's Kaldi has no programs for full covariances
            training["Kaldi"], scoring["Kaldi"] = kaldi_training, kaldi_scoring
        sides = {name: Side(*map(line, counts), iterations) for name, line in training.items()}
        self.compare(f"GMM, {size} {kind}, an EM iteration", **sides)
        run("steps/train_gmm.py", conf, "--num-iters=2", data["scenes"], model)
        sides = {name: Side(*map(line, sizes)) for name, line in scoring.items()}
        self.compare(f"GMM, {size} {kind}, scoring 8 scenes", **sides)
        self.held_out(kind, data)

    def held_out(self, kind, data):
        model, pickled, ours, theirs = self.folder / "gmm", self.folder / "peer.pkl", [], []
        for seed in range(3):
            run("steps/train_gmm.py", f"--config=gmm_{kind}", f"--seed={seed}", data["seen"], model)
            run("steps/decode.py", model, data["unseen"], self.folder / "held_out")
            scores = list(read_scp(self.folder / "held_out/scores.scp").values())
            # Our scores are densities of frames standardised again, which this undoes.
            scale = safetensors.numpy.load_file(model / "model.safetensors")["input_scale"]
            ours.append(np.mean(scores) - np.log(scale).sum())
            limit = {"full": 100, "diag": 40}[kind]
            run(*PEERS, "train", kind, limit, 1e-3, data["seen"] / "feats.scp", pickled, seed)
            theirs.append(
                float(run(*PEERS, "score", pickled, 1, data["unseen"] / "feats.scp").stdout)
            )
        ours, theirs = (", ".join(f"{value:.2f}" for value in own) for own in (ours, theirs))
        self.notes.append(
            f"Held-out log-likelihood per frame, {kind}, three seeds: Sonoscene {ours}; "
            f"scikit-learn {theirs}."
        )

    def tdnn(self):
        whole, tiny = (self.inputs.features("amfb", "stereo", large) for large in (True, False))
        run("utils/subset_data_dir.py", "--first=72", whole, part := self.folder / "amfb_part")
        works = {data: self.folder / f"nnet3_{data.name}" for data in (part, tiny)}
        for data, work in works.items() if self.with_kaldi else ():
            labels = {key: int(scene) for key, scene in read_list(data / "utt2scene").items()}
            kaldi_tdnn.prepare(KALDI_BIN, data / "feats.scp", labels, work)
        options = ["--device=cpu", "--num-epochs=1", "--growth-share=0"]
        frames = {
            data: sum(map(len, read_scp(data / "feats.scp").values())) for data in (part, whole)
        }
        self.compare(
            f"TDNN, training on {frames[part]:,} frames",
            Sonoscene=Side(*(self.ours("train_tdnn", *options, data) for data in works)),
            Kaldi=Side(*(kaldi_tdnn.train_command(KALDI_BIN, work) for work in works.values())),
        )
        run("steps/train_tdnn.py", *options, part, model := self.folder / "tdnn")
        self.compare(
            f"TDNN, decoding {frames[whole]:,} frames",
            Sonoscene=Side(*(self.ours("decode", "--device=cpu", model, d) for d in (whole, tiny))),
            Kaldi=Side(
                *(
                    kaldi_tdnn.decode_command(KALDI_BIN, d / "feats.scp", works[part])
                    for d in (whole, tiny)
                )
            ),
        )

    def jobs(self):
        for conf, kind in [("dirac", "foa"), ("amfb", "stereo")]:
            times = {}
            for cores, large in product((1, 2), (True, False)):
                line = self.ours(
                    "make_feats", f"--config={conf}", self.inputs.audio(kind, large), cores=cores
                )
                times[cores, large] = self.best_time(line, cores)
            one, two = (times[cores, True] - times[cores, False] for cores in (1, 2))
            self.notes.append(
                f"Two jobs make {conf} features {one / two:.2f}x as fast as one "
                f"({times[1, True] / times[2, True]:.2f}x with start-up)."
            )
