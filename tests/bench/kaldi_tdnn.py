"""The network of conf/tdnn.conf in Kaldi's nnet3, as a peer for the benchmark.

Kaldi gets every advantage: its examples are cut and merged before the clock starts, and it has no
input transform or batch norm to compute.
"""

import subprocess
from pathlib import Path

from sonoscene.config import load_classifier
from sonoscene.models.tdnn.classifier import Tdnn
from sonoscene.models.tdnn.options import context_of

# The fastest on 30 s utterances, of chunks of 500 to 3000 frames and minibatches of 1 to 6.
CHUNK_FRAMES = 1500
MINIBATCH_CHUNKS = 1
DECODE_CHUNK_FRAMES = 1000


def network_config(options: Tdnn, dim: int, scenes: int) -> str:
    wide, groups = options.pnorm_input_dim, options.pnorm_output_dim
    lines = [f"input-node name=input dim={dim}"]

    def add(name: str, source: str, settings: str) -> str:
        lines.append(f"component name={name} type={settings}")
        lines.append(f"component-node name={name} component={name} input={source}")
        return name

    top, affine = "input", "NaturalGradientAffineComponent max-change=0.75"
    for number, offsets in enumerate(options.offsets, 1):
        spliced = ", ".join(f"Offset({top}, {offset})" for offset in offsets)
        shape = f"input-dim={dim * len(offsets)} output-dim={wide}"
        top = add(f"affine{number}", f"Append({spliced})", f"{affine} {shape} bias-stddev=0.5")
        top = add(f"pnorm{number}", top, f"PnormComponent input-dim={wide} output-dim={groups}")
        top = add(f"rescale{number}", top, f"NormalizeComponent dim={groups}")
        dim = groups
    top = add("final", top, f"{affine} input-dim={dim} output-dim={scenes}")
    top = add("softmax", top, f"LogSoftmaxComponent dim={scenes}")
    return "\n".join([*lines, f"output-node name=output input={top}", ""])


def prepare(kaldi_bin: Path, feats_scp: Path, labels: dict[str, int], work: Path) -> None:
    """Write an untrained network and its minibatches. `labels` counts scenes from 0."""

    def kaldi(program: str, *arguments: object) -> str:
        command = [str(kaldi_bin / program), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{program} failed:\n{done.stderr[-2000:]}")
        return done.stdout

    options, feats = load_classifier("tdnn"), f"scp:{feats_scp}"
    assert isinstance(options, Tdnn)
    scenes, dim = max(labels.values()) + 1, int(kaldi("feat-to-dim", feats, "-"))
    work.mkdir(parents=True, exist_ok=True)
    (work / "nnet.config").write_text(network_config(options, dim, scenes))
    kaldi("nnet3-init", work / "nnet.config", work / "0.raw")

    rows = map(str.split, kaldi("feat-to-len", feats, "ark,t:-").splitlines())
    lengths = {utterance: int(length) for utterance, length in rows}
    with open(work / "targets.txt", "w") as targets:
        for utterance, length in lengths.items():
            print(utterance, f"[ {labels[utterance]} 1 ] " * length, file=targets)
    before, after = context_of(options.offsets)
    kaldi(
        "nnet3-get-egs",
        f"--num-pdfs={scenes}",
        f"--left-context={before}",
        f"--right-context={after}",
        f"--num-frames={min(CHUNK_FRAMES, *lengths.values())}",  # it drops shorter utterances
        "--compress=false",
        feats,
        f"ark:{work}/targets.txt",
        f"ark:{work}/chunks.egs",
    )
    kaldi("nnet3-shuffle-egs", f"ark:{work}/chunks.egs", f"ark:{work}/shuffled.egs")
    kaldi(
        "nnet3-merge-egs",
        f"--minibatch-size=1:{MINIBATCH_CHUNKS}",
        f"ark:{work}/shuffled.egs",
        f"ark:{work}/minibatches.egs",
    )
    for name in ("targets.txt", "chunks.egs", "shuffled.egs"):
        (work / name).unlink()


def train_command(kaldi_bin: Path, work: Path) -> list[str]:
    """One epoch, with all layers from the start."""
    files = [f"{work}/0.raw", f"ark:{work}/minibatches.egs", f"{work}/1.raw"]
    return [str(kaldi_bin / "nnet3-train"), "--use-gpu=no", *files]


def decode_command(kaldi_bin: Path, feats_scp: Path, work: Path) -> list[str]:
    """Every frame's scores, from the untrained network: the weights do not affect the time."""
    return [
        str(kaldi_bin / "nnet3-compute"),
        "--use-gpu=no",
        f"--frames-per-chunk={DECODE_CHUNK_FRAMES}",
        f"{work}/0.raw",
        f"scp:{feats_scp}",
        "ark:/dev/null",
    ]
