"""The feature types and classifiers that conf files and models can name.

A name stands for a module whose `TYPE` is the class. The module is ours, a file that
SONOSCENE_PLUGINS lists, or an entry point of an installed package. Only the named one is imported.
"""

import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from sonoscene.digests import file_digest
from sonoscene.errors import InputError, require
from sonoscene.extras import EXTRAS, MissingExtra

Kind = Literal["feature type", "classifier"]

BUILT_IN = {
    "ambisonic": "sonoscene.features.ambisonic",
    "amfb": "sonoscene.features.amfb",
    "bands": "sonoscene.features.bands",
    "dirac": "sonoscene.features.dirac",
    "encoder": "sonoscene.features.encoder",
    "fbank": "sonoscene.features.fbank",
    "librosa": "sonoscene.features.librosa_features",
    "mfcc": "sonoscene.features.mfcc",
    "sources": "sonoscene.features.sources",
    "spectrum": "sonoscene.features.spectrum",
    "stereo": "sonoscene.features.stereo",
    "texture": "sonoscene.features.texture",
    "yamnet": "sonoscene.features.yamnet",
    "fusion": "sonoscene.models.fusion.classifier",
    "gmm": "sonoscene.models.gmm",
    "tdnn": "sonoscene.models.tdnn.classifier",
}
PLUGINS_VARIABLE = "SONOSCENE_PLUGINS"
ENTRY_POINT_GROUP = "sonoscene.plugins"


class Configurable:
    """A feature type or a classifier: a frozen dataclass whose fields are its options."""

    kind: ClassVar[Kind]
    # Raised when the same options give other numbers. A plug-in's version is its source.
    version: ClassVar[int] = 1
    neural: ClassVar[bool] = False  # whether it runs on torch, and so can use a GPU
    extra: ClassVar[str | None] = None  # the heavy packages that it needs, from `extras`


class Entry(NamedTuple):
    name: str
    type: Any
    version: int | str
    plugin: str | None  # the file or package that it comes from, for messages only


ENTRIES: dict[type, Entry] = {}  # of the types found so far


def entry_of(configured: object) -> Entry:
    return ENTRIES[type(configured)]


def find(kind: Kind, name: object, plugin: object = None) -> Entry:
    """The type of this name. `plugin` is where a stored model says that it came from."""
    name, files = str(name), plugin_files()
    if name in BUILT_IN:
        found = importlib.import_module(BUILT_IN[name]).TYPE
        entry: Entry | None = Entry(name, found, found.version, None)
    elif name in files:
        entry = load_file(files[name], file_digest(files[name]))
    else:
        entry = load_entry_point(name)
    if entry is None:
        needed = f"It comes from the plug-in {plugin}" if plugin else "If it is a plug-in's"
        raise InputError(
            f"there is no type {name!r} among {', '.join(sorted([*BUILT_IN, *files]))}. {needed}: "
            f"list its file in {PLUGINS_VARIABLE}, or install its package"
        )
    require(entry.type.kind == kind, f"{name} is a {entry.type.kind}, not a {kind}")
    taken = ENTRIES.setdefault(entry.type, entry).name
    require(taken == name, f"the plug-in {name} must define a class of its own, not name {taken}'s")
    return entry


def plugin_files() -> dict[str, Path]:
    files: dict[str, Path] = {}
    for word in filter(None, os.environ.get(PLUGINS_VARIABLE, "").split(":")):
        path = Path(word).expanduser().absolute()
        require(
            path.is_file() and path.suffix == ".py", f"{PLUGINS_VARIABLE}: {word} is no .py file"
        )
        require(
            path.stem not in BUILT_IN and files.setdefault(path.stem, path).samefile(path),
            f"{PLUGINS_VARIABLE}: there is a type called {path.stem} already; rename {word}",
        )
    return files


@cache
def load_file(path: Path, version: str) -> Entry:
    """`version` makes a program that is still running see an edit."""
    spec = importlib.util.spec_from_file_location(f"sonoscene_plugin_{path.stem}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with importing(path):
        # From the source itself: Python's cache can miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return plugin_entry(path.stem, module, path, path.name)


@cache
def load_entry_point(name: str) -> Entry | None:
    from importlib.metadata import entry_points  # slow to import

    for point in entry_points(group=ENTRY_POINT_GROUP, name=name):
        package = point.dist.name if point.dist else point.module
        with importing(package):
            loaded = point.load()
        return plugin_entry(name, loaded, Path(inspect.getfile(loaded)), package)
    return None


def plugin_entry(name: str, loaded: object, source: Path, plugin: str) -> Entry:
    found = getattr(loaded, "TYPE", loaded)
    require(
        isinstance(found, type) and issubclass(found, Configurable) and is_dataclass(found),
        f"{source}: must set TYPE to a dataclass that is a Framed, a Pooled or a Classifier",
    )
    lacking = sorted(getattr(found, "__abstractmethods__", ()))
    require(not lacking, f"{source}: its TYPE must define {', '.join(lacking)}")
    return Entry(name, found, file_digest(source), plugin)


@contextmanager
def importing(plugin: object) -> Iterator[None]:
    """Turn what a plug-in raises into a message with its line."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ModuleNotFoundError):
            for extra in (extra for extra, packages in EXTRAS.items() if error.name in packages):
                raise MissingExtra(extra, f"the plug-in {plugin}") from None
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(plugin)]
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{plugin}{''.join(lines[-1:])}: cannot be imported: {cause}") from error
