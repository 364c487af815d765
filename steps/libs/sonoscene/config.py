"""Conf files of `--name=value` lines, and the feature types and classifiers that they describe.

`--type=NAME` names a type in the registry, and the other options are that type's fields.
`--config=OTHER` takes the lines of another conf file, which this one's then override.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

from sonoscene import registry
from sonoscene.errors import InputError, error_context, require
from sonoscene.extras import require_extra
from sonoscene.paths import RECIPES, ROOT
from sonoscene.registry import Kind
from sonoscene.text import read_text

# A copy that `sonoscene init` laid out comes first. It lacks what later releases have added.
CONF_FOLDERS = (ROOT / "conf", RECIPES / "conf")
MAX_BYTES = 2**20
BOOLEANS = {"true": True, "false": False}
EXPECTED = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
RESERVED = {"type", "config", "help", "seed", "nj", "cmd", "device"}  # the steps' own options


class Option(NamedTuple):
    value: Any
    origin: str  # where the user wrote it
    file: Path | None = None  # at which a relative path in it starts


class Field(NamedTuple):
    type: type
    help: str
    default: Any  # MISSING if it must be given


Options = dict[str, Option]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def find_conf(name: str | Path, beside: Path | None = None, subfolder: str = "") -> Path:
    """The file in conf/ that a bare name such as `mfcc` stands for, or else a path.

    A relative path starts at the file `beside`, if that names it.
    """
    if not re.fullmatch(r"[\w-]+", str(name)):
        return beside.absolute().parent / name if beside else Path(name)
    paths = [folder / subfolder / f"{name}.conf" for folder in CONF_FOLDERS]
    return next((path for path in paths if path.exists()), paths[0])


def read_conf(path: Path, subfolder: str = "", included_by: tuple[Path, ...] = ()) -> Options:
    options = {}
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if line:
            name, equals, value = line.partition("=")
            require(equals and name[:2] == "--", f"{path}:{number}: expected --name=value")
            key = name[2:].strip().replace("-", "_")
            options[key] = Option(value.strip(), f"{path}:{number}", path)
    if base := options.pop("config", None):
        with error_context(base.origin):
            other, chain = find_conf(base.value, path, subfolder), (*included_by, path.resolve())
            require(other.resolve() not in chain, f"{other} would include itself")
            return read_conf(other, subfolder, chain) | options
    return options


def find_type(kind: Kind, options: Options, origin: object, plugin: object = None) -> type:
    require("type" in options, f"{origin}: --type is missing")
    with error_context(options["type"].origin):
        return registry.find(kind, options["type"].value, plugin).type


def fields_of(configurable: type) -> dict[str, Field]:
    hints, described = get_type_hints(configurable, include_extras=True), {}
    for field in (field for field in fields(configurable) if field.init):
        hint = hints[field.name]
        value_type, text, *_ = get_args(hint) if get_origin(hint) is Annotated else (hint, "")
        where = f"{configurable.__name__}.{field.name}"
        require(value_type in EXPECTED, f"{where}: an option must be an int, float, bool or str")
        require(field.name not in RESERVED, f"{where}: the steps use that name; choose another")
        described[field.name] = Field(value_type, text, field.default)
    return described


def convert(name: str, option: Option, value_type: type) -> Any:
    try:
        text = str(option.value)
        value = BOOLEANS[text.lower()] if value_type is bool else value_type(text)
        if value_type is not float or math.isfinite(value):
            return value
    except (KeyError, ValueError):
        pass
    expected = EXPECTED[value_type]
    raise InputError(f"{option.origin}: {flag(name)} must be {expected}, not {option.value!r}")


def build(kind: Kind, options: Options, origin: object, plugin: object = None) -> Any:
    configurable: Any = find_type(kind, options, origin, plugin)
    name_of_type, known = options["type"].value, fields_of(configurable)
    values = {}
    for name, option in options.items():
        if name != "type":
            require(
                name in known,
                f"{option.origin}: unknown option {flag(name)}; "
                f"{name_of_type} takes {', '.join(map(flag, known))}",
            )
            values[name] = convert(name, option, known[name].type)
    missing = [
        flag(n) for n, field in known.items() if n not in values and field.default is MISSING
    ]
    require(not missing, f"{origin}: {', '.join(missing)} must be given")
    if configurable.extra:
        require_extra(configurable.extra, f"the {kind} {name_of_type}")
    with error_context(origin):
        return configurable(**values)


def load(kind: Kind, conf: str | Path, overrides: Mapping[str, object]) -> Any:
    path = find_conf(conf)
    given = {name: Option(value, "the options given") for name, value in overrides.items()}
    return build(kind, read_conf(path) | given, path)


def load_feature(conf: str | Path, **overrides: object) -> Any:
    return load("feature type", conf, overrides)


def load_classifier(conf: str | Path, **overrides: object) -> Any:
    return load("classifier", conf, overrides)


def type_name(configured: object) -> str:
    return registry.entry_of(configured).name


def to_settings(configured: Any) -> dict[str, Any]:
    """A feature type or a classifier, as it is stored in JSON."""
    values = {
        field.name: getattr(configured, field.name) for field in fields(configured) if field.init
    }
    return {"type": type_name(configured), **values}


def from_settings(kind: Kind, settings: object, origin: object, plugin: object = None) -> Any:
    if not isinstance(settings, dict):
        raise InputError(f"{origin}: expected the settings of a {kind}")
    options = {name: Option(value, str(origin)) for name, value in settings.items()}
    return build(kind, options, origin, plugin)


def essential_settings(configured: Any) -> dict[str, Any]:
    """The settings less those at their defaults, so that adding an option makes no work stale."""
    defaults = {field.name: field.default for field in fields(configured)}
    settings = to_settings(configured).items()
    return {name: value for name, value in settings if value != defaults.get(name, MISSING)}
