"""Sweeps: a run of each system for every value of an option, and for every seed."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

from sonoscene.digests import digest
from sonoscene.errors import require
from sonoscene.pipeline.systems import Setting, System, load_system, require_distinct_names

MAX_RUNS = 1000


def parse_sweep(text: str) -> list[Setting]:
    """From "CONF.OPTION=A B C". Commas also part the values, unless spaces do."""
    option, equals, listed = text.removeprefix("--").partition("=")
    values = [value.rstrip(",") for value in listed.split()]
    values = values if len(values) != 1 else values[0].split(",")
    require(
        equals and "." in option and all(values) and values,
        f'--sweep: expected "CONF.OPTION=A B C", such as "fusion.sharpness=0.25 0.5", not {text!r}',
    )
    return [Setting(option.strip(), value) for value in dict.fromkeys(values)]


def parse_seeds(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    require(
        all(re.fullmatch(r"[0-9]{1,9}", word) for word in words),
        f'--seeds: expected whole numbers, such as "0 1 2", not {text!r}',
    )
    return list(map(int, words))


def load_runs(
    names: Iterable[str | Path], sweep: str = "", seeds: Sequence[int] = ()
) -> list[System]:
    """Without a sweep or seeds, these are the systems as they stand."""
    names = list(dict.fromkeys(names))
    settings: Sequence[Setting | None] = parse_sweep(sweep) if sweep else [None]
    require(names, "--systems names no system")
    count = len(names) * len(settings) * max(len(seeds), 1)
    require(count <= MAX_RUNS, f"{count} runs is over the limit of {MAX_RUNS}")
    runs: list[System] = []
    for name, setting in product(names, settings):
        system = load_system(name, setting)
        system = with_setting(system, load_system(name), setting) if setting else system
        seeded = (system._replace(name=f"{system.name}.seed{n}", seed=n) for n in seeds)
        runs += {run.name: run for run in seeded}.values() or [system]
    require_distinct_names(runs)
    return runs


def with_setting(system: System, plain: System, setting: Setting) -> System:
    """Named for its setting. It shares the plain system's features, if those are unchanged."""
    value = setting.value
    value = value if re.fullmatch(r"[\w.+-]{1,30}", value) else digest(value)[:8]
    name = f"{plain.name}.{setting.option.rpartition('.')[2]}_{value}"
    return system._replace(
        name=name,
        variant=f"{plain.name}, {setting.option}={setting.value}",
        features_name=plain.name if system.inputs == plain.inputs else name,
    )
