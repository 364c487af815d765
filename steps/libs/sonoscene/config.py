"""Conf files of `--name=value` lines, and the feature types and classifiers that they describe.

`--type=NAME` names a module of `sonoscene.features` or `sonoscene.models`. The other options are
the fields of that module's `TYPE`.
"""

import importlib
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_type_hints

from sonoscene.errors import InputError, require
from sonoscene.features.base import Feature
from sonoscene.files import PACKAGE, ROOT, read_text
from sonoscene.models.base import Classifier

CONF = ROOT / "conf"
BOOLEANS = {"true": True, "false": False}
KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


class Option(NamedTuple):
    value: Any
    origin: str  # where the user wrote it


def read_conf(path: Path) -> dict[str, Option]:
    options = {}
    for number, line in enumerate(read_text(path, 2**20).split("\n"), 1):
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if line:
            name, equals, value = line.partition("=")
            require(equals and name[:2] == "--", f"{path}:{number}: expected --name=value")
            key = name[2:].strip().replace("-", "_")
            options[key] = Option(value.strip(), f"{path}:{number}")
    return options


def find_conf(name: str | Path, folder: Path = CONF) -> Path:
    """A path as it is, or the file in `folder` that a bare name such as `mfcc` stands for."""
    return folder / f"{name}.conf" if re.fullmatch(r"[\w-]+", str(name)) else Path(name)


def find_type(package: str, name: Option) -> type:
    known = isinstance(name.value, str) and re.fullmatch(r"[a-z]\w{0,50}", name.value)
    if known and (PACKAGE / package / f"{name.value}.py").is_file():
        module = importlib.import_module(f"sonoscene.{package}.{name.value}")
        if hasattr(module, "TYPE"):
            return module.TYPE
    raise InputError(f"{name.origin}: there is no type {name.value!r} among the {package}")


def described_fields(kind: type) -> dict[str, tuple[type, str]]:
    """Each option's type and help text."""
    hints = get_type_hints(kind, include_extras=True)
    return {field.name: get_args(hints[field.name]) for field in fields(kind)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def convert(name: str, option: Option, kind: type) -> Any:
    try:
        text = str(option.value)
        value = BOOLEANS[text.lower()] if kind is bool else kind(text)
        if kind is not float or math.isfinite(value):
            return value
    except (KeyError, ValueError):
        pass
    raise InputError(f"{option.origin}: {flag(name)} must be {KINDS[kind]}, not {option.value!r}")


def build(package: str, options: Mapping[str, Option], origin: object) -> Any:
    require("type" in options, f"{origin}: --type is missing")
    kind = find_type(package, options["type"])
    wanted = described_fields(kind)
    for name, option in options.items():
        require(
            name in wanted or name == "type",
            f"{option.origin}: unknown option {flag(name)}; "
            f"{options['type'].value} takes {', '.join(map(flag, wanted))}",
        )
    missing = [flag(name) for name in wanted if name not in options]
    require(not missing, f"{origin}: {', '.join(missing)} must be given")
    values = {name: convert(name, options[name], wanted[name][0]) for name in wanted}
    try:
        return kind(**values)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def load(package: str, conf: str | Path, overrides: Mapping[str, object]) -> Any:
    path = find_conf(conf)
    given = {name: Option(value, "the options given") for name, value in overrides.items()}
    return build(package, read_conf(path) | given, path)


def load_feature(conf: str | Path, **overrides: object) -> Feature:
    return load("features", conf, overrides)


def load_classifier(conf: str | Path, **overrides: object) -> Classifier:
    return load("models", conf, overrides)


def type_name(configured: object) -> str:
    return type(configured).__module__.rpartition(".")[2]


def to_settings(configured: Any) -> dict[str, Any]:
    """A feature type or a classifier, as it is stored in JSON."""
    return {"type": type_name(configured), **asdict(configured)}


def from_settings(package: str, settings: object, origin: object) -> Any:
    if not isinstance(settings, dict):
        raise InputError(f"{origin}: expected the settings of one of the {package}")
    options = {name: Option(value, str(origin)) for name, value in settings.items()}
    return build(package, options, origin)
