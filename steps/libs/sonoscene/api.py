"""The functions that programs call."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, tzinfo
from pathlib import Path

import numpy as np

from sonoscene import config
from sonoscene.arrays import Array
from sonoscene.audio.sources import ArraySource, ChannelNumbers, with_layout
from sonoscene.audio.stamps import parse_zone
from sonoscene.corpus import custom, listing
from sonoscene.corpus.in_memory import Clip, write_clips
from sonoscene.errors import require
from sonoscene.pipeline import streaming
from sonoscene.pipeline.local_jobs import CORES, LocalLauncher
from sonoscene.pipeline.model import Model
from sonoscene.pipeline.recipe import Recipe
from sonoscene.pipeline.scoring import Scoring
from sonoscene.pipeline.sweeps import load_runs
from sonoscene.pipeline.systems import System
from sonoscene.pipeline.work_dir import hold_work_dir
from sonoscene.reports import findings
from sonoscene.reports.records import CrossValidation, records_of
from sonoscene.survey.clock import parse_start_time
from sonoscene.survey.options import SurveyOptions
from sonoscene.survey.outputs import survey_into
from sonoscene.survey.results import Survey
from sonoscene.survey.surveying import run_survey

Recordings = str | Path | Iterable[Clip]  # a folder of scenes, a label table, or audio in memory


def load_model(path: str | Path, device: str = "auto") -> Model:
    """Open a model directory, such as exp/best/final. Only neural models heed `device`."""
    return Model(Path(path), device)


def extract_features(
    samples: Array, sample_rate: int, conf: str | Path, layout: str | None = None, **options: object
) -> Array:
    """The float32 features, (frames, dimensions), that steps/make_feats.py would store.

    `samples` are floats of shape (samples,) or (samples, channels), with a full scale of 1.
    `conf` is a conf file or the name of one, such as "dirac", and `options` override its lines.
    Of the three tracks that some types make from stereo, this gives the mean's.
    """
    source = with_layout([ArraySource(samples, sample_rate)], layout)
    feature = config.load_feature(conf, **options)
    tracks = streaming.extract([feature], source, source.span()).tracks[feature]
    blocks = tracks["mean" if "mean" in tracks else ""].blocks
    return np.concatenate(list(blocks), dtype=np.float32)


def train(
    recordings: Recordings,
    system: str | Path = "best",
    *,
    work_dir: str | Path | None = None,
    segment_seconds: float = 10,
    num_folds: int = 4,
    layout: str | None = None,
    channels: ChannelNumbers | None = None,
    seed: int = 0,
    nj: int = CORES,
) -> Model:
    """Train a system on all of the recordings. `Model.save` keeps the result.

    Folds are trained too only where they are needed, and possible, to calibrate the model.
    """
    with open_recipe(load_runs([system]), work_dir, seed, nj) as recipe:
        recipe.final_only = recipe.systems[0].classifier.calibrates_itself
        source = as_path(recordings, recipe.work)
        collection = custom.read_collection(source, segment_seconds, layout, channels)
        return run_recipe(recipe, collection, num_folds)[recipe.systems[0].name]


def cross_validate(
    recordings: Recordings,
    systems: str | Path | Sequence[str | Path] = "best",
    *,
    work_dir: str | Path | None = None,
    segment_seconds: float = 10,
    num_folds: int = 4,
    layout: str | None = None,
    channels: ChannelNumbers | None = None,
    seed: int = 0,
    nj: int = CORES,
    sweep: str = "",
    seeds: Sequence[int] = (),
) -> CrossValidation:
    """Do what the custom recipe does. With a `work_dir`, its reports are written there too."""
    runs = load_runs([systems] if isinstance(systems, str | Path) else systems, sweep, seeds)
    with open_recipe(runs, work_dir, seed, nj) as recipe:
        source = as_path(recordings, recipe.work)
        collection = custom.read_collection(source, segment_seconds, layout, channels)
        models, found = run_recipe(recipe, collection, num_folds), findings.of_experiment(recipe)
        if work_dir is not None:
            from sonoscene.reports.results import report_experiment  # matplotlib is slow to import

            report_experiment(recipe, found, "sonoscene.cross_validate")
        return records_of(found, models)


def score(
    model: Model | str | Path,
    recordings: Recordings,
    out: str | Path | None = None,
    *,
    segment_seconds: float | None = None,
    layout: str | None = None,
    channels: ChannelNumbers | None = None,
    nj: int = CORES,
) -> CrossValidation:
    """Do what steps/score.py does. Its files are kept only if there is an `out`."""
    model = model if isinstance(model, Model) else load_model(model)
    with tempfile.TemporaryDirectory(prefix="sonoscene-") as scratch:
        scoring = Scoring(model, Path(out or scratch).absolute(), LocalLauncher(nj), nj)
        data = scoring.read(as_path(recordings, scoring.out), segment_seconds, layout, channels)
        found = findings.of_model(model, *scoring.decode(data))
        if out is not None:
            from sonoscene.reports.results import report_model  # matplotlib is slow to import

            report_model(found, scoring.out, "sonoscene.score")
        return records_of(found, dict.fromkeys(found.models, model))


def survey_audio(
    model: Model | str | Path | None,
    audio: str | Path,
    out: str | Path | None = None,
    *,
    window_seconds: float | None = None,
    full_scale_db: float | None = None,
    calibrator: str | Path | None = None,
    calibrator_db: float | None = None,
    start_time: datetime | str | None = None,
    time_zone: tzinfo | str | None = None,
    period_minutes: float = SurveyOptions.period_minutes,
    day_start: float = SurveyOptions.day_start,
    evening_start: float = SurveyOptions.evening_start,
    night_start: float = SurveyOptions.night_start,
    select: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    sources: bool = False,
    smooth_windows: int = SurveyOptions.smooth_windows,
    min_probability: float = SurveyOptions.min_probability,
    layout: str | None = None,
    channels: ChannelNumbers | None = None,
    nj: int = CORES,
) -> Survey:
    """Do what steps/survey.py does. Its files are written only if there is an `out`."""
    options = SurveyOptions(
        window_seconds,
        full_scale_db,
        calibrator,
        calibrator_db,
        parse_start_time(start_time) if isinstance(start_time, str) else start_time,
        parse_zone(time_zone) if isinstance(time_zone, str) else time_zone,
        period_minutes,
        day_start,
        evening_start,
        night_start,
        [select] if isinstance(select, str) else select,
        [exclude] if isinstance(exclude, str) else exclude,
        sources,
        smooth_windows,
        min_probability,
        layout,
        channels,
    )
    model = load_model(model) if isinstance(model, str | Path) else model
    if out is not None:
        return survey_into(Path(out), model, Path(audio), options, LocalLauncher(nj), nj)
    with tempfile.TemporaryDirectory(prefix="sonoscene-") as scratch:
        return run_survey(model, Path(audio), options, Path(scratch), LocalLauncher(nj), nj)


@contextmanager
def open_recipe(
    systems: Sequence[System], work_dir: str | Path | None, seed: int, nj: int
) -> Iterator[Recipe]:
    require(nj >= 1, "nj must be at least 1")
    with tempfile.TemporaryDirectory(prefix="sonoscene-") as scratch:
        work, launcher = Path(work_dir or scratch).absolute(), LocalLauncher(nj)
        recipe = Recipe(work, systems, seed, nj, launcher, launcher._replace(gpus=1))
        with hold_work_dir(recipe, demo=False):
            yield recipe


def as_path(recordings: Recordings, work: Path) -> Path:
    if isinstance(recordings, str | Path):
        return Path(recordings)
    return write_clips(recordings, work / "corpus")


def run_recipe(recipe: Recipe, collection: custom.Collection, num_folds: int) -> dict[str, Model]:
    collection.about["listed_by"] = "the Python API"
    for name, data in collection.for_training(num_folds, recipe.seed).items():
        listing.write(data, recipe.work / "data" / name)
    recipe.make_feats()
    recipe.train()
    recipe.decode()
    return {system.name: Model(recipe.exp / system.name / "final") for system in recipe.systems}
