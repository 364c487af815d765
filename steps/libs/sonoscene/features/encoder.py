"""Statistics of the layers of a pretrained audio encoder: Whisper's, or a spectrogram transformer.

torch and transformers take seconds to import, so only the functions that need them do.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
import scipy  # its modules load on first use

from sonoscene.arrays import Array
from sonoscene.digests import digest, file_digest
from sonoscene.errors import InputError, require
from sonoscene.features.banded import TINY, check_piece, prepare
from sonoscene.features.base import Pooled
from sonoscene.features.piece import Piece

WHISPER, AST = "whisper", "audio-spectrogram-transformer"
SHAPE_KEYS = {WHISPER: ("encoder_layers", "d_model"), AST: ("num_hidden_layers", "hidden_size")}
MIN_SECONDS = 0.2  # a little more than one patch of a spectrogram transformer
VARIANCE_FLOOR = 1e-6  # of normalised states
GPU_BATCH = 16  # pieces; one alone fills a processor


@dataclass(frozen=True)
class Encoder(Pooled):
    encoder: Annotated[
        str, "a Whisper or Audio Spectrogram Transformer: Hugging Face name, or folder"
    ]
    num_layers: Annotated[int, "layers to describe, evenly spaced from the middle to the last"]
    high_freq: Annotated[float, "the encoder hears nothing above this frequency, in Hz"]
    rms: Annotated[float, "each piece is scaled to this level"]
    bfloat16: Annotated[bool, "use bfloat16 where the processor has it, which is faster"]

    neural: ClassVar[bool] = True
    extra: ClassVar[str] = "pretrained"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_piece(self.piece_seconds)
        require(self.encoder, "--encoder must name a model or a folder")
        require(self.num_layers > 0, "--num-layers must be at least 1")
        require(0 < self.rms <= 1, "--rms must be above 0 and at most 1")
        require(
            0 < self.high_freq <= self.sample_rate / 2,
            "--high-freq must be above 0 and at most half of --sample-rate",
        )

    @property
    def layers(self) -> list[int]:
        """The layers that are described, counted from 1."""
        depth = read_shape(self.encoder).depth
        # The lower half carries over less well to new locations.
        count = min(self.num_layers, depth // 2 + 1)
        return sorted(depth - depth // 2 * index // max(count - 1, 1) for index in range(count))

    @property
    def tiers(self) -> dict[str, int]:
        width = 2 * len(self.layers) * read_shape(self.encoder).width
        return {f"the pretrained encoder up to {self.high_freq / 1000:g} kHz": width}

    @property
    def weights_digest(self) -> str:
        return weights_digest(self.encoder)

    def batch_size(self, device: str) -> int:
        from sonoscene.device import choose_card

        return 1 if choose_card(device) is None else GPU_BATCH

    def describe(self, samples: Array, bandwidth: float) -> list[Array]:
        return self.describe_pieces([Piece(samples, self.sample_rate, bandwidth)], "auto")[0]

    def describe_pieces(self, pieces: Sequence[Piece], device: str) -> list[list[Array]]:
        """Pieces of one length go through the network together, so that none is padded."""
        by_length: dict[int, dict[int, Array]] = defaultdict(dict)
        for number, piece in enumerate(pieces):
            if piece.bandwidth >= self.sample_rate / 2:
                signal = self.condition(piece.at(self.sample_rate))
                by_length[len(signal)][number] = signal
        described: list[list[Array]] = [[] for _ in pieces]
        for signals in by_length.values():
            tiers = self.statistics(np.stack([*signals.values()]), device)
            for number, tier in zip(signals, tiers):
                described[number].append(tier)
        return described

    def statistics(self, signals: Array, device: str) -> Array:
        """For each signal, the mean and the log deviation over time of the layers' states."""
        model, extractor = load_model(self.encoder, device)
        require(
            extractor.sampling_rate == self.sample_rate,
            f"{self.encoder} needs --sample-rate={extractor.sampling_rate}",
        )
        import torch

        from sonoscene.device import open_device

        run = whisper_states if model.config.model_type == WHISPER else ast_states
        halved = self.bfloat16 and open_device(device)[1] == torch.bfloat16
        with torch.inference_mode(), torch.autocast(model.device.type, torch.bfloat16, halved):
            windows = [
                torch.stack([states[layer] for layer in self.layers], dim=1)
                for states in run(model, extractor, signals)
            ]
            states = torch.cat(windows, dim=2).float()  # (signals, layers, steps, width)
            # A few huge units would otherwise rule the deeper layers.
            states = torch.nn.functional.layer_norm(states, states.shape[-1:])
            variance, mean = torch.var_mean(states, dim=2, correction=0)
            deviation = torch.log(variance + VARIANCE_FLOOR) / 2
            return torch.cat([mean, deviation], dim=1).flatten(1).cpu().numpy()

    def condition(self, samples: Array) -> Array:
        """Remove the gain, and the top of the band, which resamplers and codecs mark."""
        signal = prepare(samples, round(MIN_SECONDS * self.sample_rate))[0]
        cosines = scipy.fft.dct(signal)
        hz = np.arange(len(signal)) * self.sample_rate / (2 * len(signal))
        # A slope over the last fiftieth of the band keeps clicks from ringing.
        signal = scipy.fft.idct(cosines * np.clip(50 * (1 - hz / self.high_freq), 0, 1))
        return (signal * self.rms / (signal.std() + TINY)).astype(np.float32)


def split(signals: Array, most: int) -> list[Array]:
    return np.array_split(signals, -(-signals.shape[-1] // most), axis=-1)


def whisper_states(model: Any, extractor: Any, signals: Array) -> Iterator[list[Any]]:
    """For each window that fits the model, the input and each layer's (signals, steps, width).

    The model's own `forward` insists on 30 s, so its parts are called here.
    """
    import torch
    from torch.nn.functional import gelu

    positions = model.embed_positions.weight
    for window in split(signals, 2 * len(positions) * extractor.hop_length):
        with torch.autocast("cpu", enabled=False):
            mel = extractor(
                window, sampling_rate=extractor.sampling_rate, padding=False, return_tensors="pt"
            )
        steps = gelu(model.conv2(gelu(model.conv1(mel.input_features.to(model.device))))).mT
        yield through(model.layers, steps + positions[: steps.shape[1]], attention_mask=None)


def ast_states(model: Any, extractor: Any, signals: Array) -> Iterator[list[Any]]:
    """As `whisper_states`. The patches that hold only the extractor's padding are left out."""
    import torch

    embeddings, config = model.embeddings, model.config
    rows, columns = embeddings.get_shape(config)
    hop, frame = extractor.sampling_rate // 100, extractor.sampling_rate // 40  # Kaldi's framing
    for window in split(signals, config.max_length * hop):
        mel = extractor(window, sampling_rate=extractor.sampling_rate, return_tensors="pt")
        frames = (window.shape[-1] - frame) // hop + 1
        filled = max(frames - config.patch_size, 0) // config.time_stride + 1
        tokens = embeddings(mel.input_values.to(model.device))
        patches = tokens[:, 2:].unflatten(1, (rows, columns))[:, :, :filled].flatten(1, 2)
        # Versions of transformers differ in where they keep the layers.
        layers = model.layers if hasattr(model, "layers") else model.encoder.layer
        yield through(layers, torch.cat([tokens[:, :2], patches], dim=1))


def through(layers: Any, first: Any, **options: None) -> list[Any]:
    states = [first]
    for layer in layers:
        output = layer(states[-1], **options)
        states.append(output[0] if isinstance(output, tuple) else output)
    return states


def fetch(kind: str, name: str, **options: object) -> Any:
    """Load with one of transformers' classes: from the disk if possible, else from the hub."""
    import transformers

    for offline in [True] if Path(name).is_dir() else [True, False]:
        try:
            return getattr(transformers, kind).from_pretrained(
                name, local_files_only=offline, trust_remote_code=False, **options
            )
        except Exception as error:  # the hub, JSON and safetensors each raise their own kinds
            last = failure(name, error)
    raise last


def failure(name: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    return InputError(f"cannot load the encoder {name}: {cause}")


class Shape(NamedTuple):
    family: str
    depth: int
    width: int


def find_file(name: str, file: str) -> Path:
    """One of the encoder's files: in its folder, in the hub's cache, or else downloaded."""
    if Path(name).is_dir():
        return Path(name, file).resolve(strict=True)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, file)
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))


def weight_files(name: str) -> list[Path]:
    try:
        return [find_file(name, "model.safetensors")]
    except Exception:  # a large model comes in shards
        index = json.loads(find_file(name, "model.safetensors.index.json").read_bytes())
        return [find_file(name, shard) for shard in sorted(set(index["weight_map"].values()))]


@cache
def weights_digest(name: str) -> str:
    try:
        return digest([file_digest(path) for path in weight_files(name)])
    except Exception as error:  # the hub raises many kinds
        raise failure(name, error) from None


@cache
def read_shape(name: str) -> Shape:
    """Every step asks for the width, so this does without transformers."""
    try:
        config = dict(json.loads(find_file(name, "config.json").read_bytes()))
    except Exception as error:  # the hub raises many kinds
        raise failure(name, error) from None
    family = str(config.get("model_type"))
    require(
        family in SHAPE_KEYS,
        f"{name} is a {family} model, not Whisper or an Audio Spectrogram Transformer",
    )
    keys = SHAPE_KEYS[family]
    require(
        all(isinstance(config.get(key), int) and 0 < config[key] <= 10_000 for key in keys),
        f"cannot load the encoder {name}: its config.json needs {' and '.join(keys)}, 1 to 10000",
    )
    return Shape(family, *(config[key] for key in keys))


@cache
def load_model(name: str, device: str = "auto") -> tuple[Any, Any]:
    """The encoder, on that device, and its feature extractor."""
    whisper = read_shape(name).family == WHISPER
    import torch

    from sonoscene.device import open_device

    chosen = open_device(device)[0]
    model, report = fetch(
        "AutoModel", name, use_safetensors=True, dtype=torch.float32, output_loading_info=True
    )
    missing = [key for key in report["missing_keys"] if not key.startswith("decoder.")]
    require(not missing, f"cannot load the encoder {name}: {len(missing)} weights are missing")
    encoder = model.encoder if whisper else model
    return encoder.to(chosen).eval(), fetch("AutoFeatureExtractor", name)


TYPE = Encoder
