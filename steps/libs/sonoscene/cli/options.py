"""Options, as all scripts parse them."""

import argparse
import math
import sys
from collections.abc import Callable
from dataclasses import MISSING
from pathlib import Path
from typing import Any

from sonoscene import config
from sonoscene.audio.layouts import LAYOUTS
from sonoscene.audio.sources import parse_channels
from sonoscene.errors import InputError
from sonoscene.pipeline.local_jobs import CORES
from sonoscene.registry import Kind


def option_type(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """An option's type from a parser of ours. An empty value, as shell scripts pass, is None."""

    def parse_option(text: str) -> Any:
        try:
            return parse(text) if text else None
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse_option


def number(kind: type, least: float, most: float = math.inf) -> Callable[[str], Any]:
    """An option's type: a finite int or float within limits."""

    def parse(text: str) -> Any:
        value = kind(text)
        if not least <= value <= min(most, sys.float_info.max):
            limit = f"{least:g} to {most:g}" if most < math.inf else f"at least {least:g}"
            raise argparse.ArgumentTypeError(f"must be {limit}, not {text}")
        return value

    parse.__name__ = kind.__name__
    return parse


SHARED: dict[str, dict[str, Any]] = {
    "nj": {"type": number(int, 1), "default": CORES, "help": "jobs at once (default: all cores)"},
    "cmd": {"default": "run.py", "help": "the job launcher, with its options (default: run.py)"},
    "gpu-cmd": {"help": "the launcher of jobs that can use a GPU (default: the same)"},
    "seed": {"type": number(int, 0, 2**32 - 1), "default": 0, "help": "random seed (default: 0)"},
    "device": {"default": "auto", "help": "for neural models: auto, cpu, cuda or cuda:N"},
    "layout": {
        "type": option_type(str),
        "choices": [*LAYOUTS, None],
        "metavar": "{ambix,n3d,fuma}",
        "help": "for files of more than two channels that state none",
    },
    "channels": {
        "type": option_type(parse_channels),
        "metavar": "LIST",
        "help": "the channels to use, counted from 1, such as 1,2 or 3-6 (default: all)",
    },
    "systems": {"required": True, "help": "names in conf/systems, or conf files, in one string"},
    "sweep": {"default": "", "help": 'a run for each value, as in "fusion.sharpness=0.25 0.5 1"'},
    "seeds": {"default": "", "help": 'a run for each seed, as in "0 1 2"'},
}


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None, *shared: str, **others: Any) -> None:
        others.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        super().__init__(description=description, allow_abbrev=False, **others)
        self.commands: Any = None
        self.add_shared(*shared)

    def add_shared(self, *names: str) -> None:
        for name in names:
            self.add_argument(f"--{name}", **SHARED[name])

    def add_paths(self, *names: str) -> None:
        for name in names:
            self.add_argument(name, type=Path, metavar=name.upper())

    def add_command(self, name: str, action: Callable[..., None], *shared: str) -> "Parser":
        """A subcommand. Its `action` is among the parsed options."""
        self.commands = self.commands or self.add_subparsers(required=True, dest="command")
        command = self.commands.add_parser(name, description=self.description)
        command.add_shared(*shared)
        command.set_defaults(action=action)
        return command

    def parse_configured(self, kind: Kind, default: str | None) -> tuple[Any, argparse.Namespace]:
        """Parse with `--config`, whose options may also be given on the command line."""
        early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        early.add_argument("--config", default=default)
        self.add_argument(
            "--config",
            required=default is None,
            help="a conf file, or the name of one in conf/; with --help, lists its options",
        )
        conf, fields = early.parse_known_args()[0].config, {}
        if conf is not None:
            path = config.find_conf(conf)
            written = config.read_conf(path)
            fields = config.fields_of(config.find_type(kind, written, path))
            group = self.add_argument_group(f"options of {path.name}")
            for name, field in fields.items():
                value = written[name].value if name in written else field.default
                shown = "not given" if value is MISSING else value
                text = f"{field.help} (now: {shown})".replace("%", "%%")
                group.add_argument(config.flag(name), dest=f".{name}", metavar="X", help=text)
        args = self.parse_args()
        given = {name: vars(args)[f".{name}"] for name in fields}
        overrides = {name: value for name, value in given.items() if value is not None}
        return config.load(kind, conf, overrides), args
