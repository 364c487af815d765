"""What all scripts share: options, messages, exit statuses and one thread per job."""

import argparse
import logging
import math
import os
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from threadpoolctl import threadpool_limits

from sonoscene import config
from sonoscene.errors import InputError, require
from sonoscene.layouts import LAYOUTS

ONE_THREAD = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
    "layout": {"choices": LAYOUTS, "help": "for files of more than two channels that state none"},
    "systems": {"required": True, "help": "names in conf/systems, or conf files, in one string"},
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

    def parse_configured(self, package: str, default: str | None) -> tuple[Any, argparse.Namespace]:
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
            require("type" in written, f"{path}: --type is missing")
            fields = config.described_fields(config.find_type(package, written["type"]))
            group = self.add_argument_group(f"options of {path.name}")
            for name, (_, text) in fields.items():
                value = written[name].value if name in written else "X"
                group.add_argument(config.flag(name), metavar=value, help=text.replace("%", "%%"))
        args = self.parse_args()
        given = {name: vars(args)[name] for name in fields if vars(args)[name] is not None}
        return config.load(package, conf, given), args


def printable(text: object) -> str:
    """Text that stays in its field: tabs, line breaks and undecodable bytes are escaped."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", lambda odd: ascii(odd[0])[1:-1], str(text))


def complain(error: Exception) -> None:
    named = isinstance(error, OSError) and error.filename
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else error
    print(f"{Path(sys.argv[0]).name}: error: {text}", file=sys.stderr)


def run(main: Callable[[], int | None]) -> NoReturn:
    """Run a script. Parallel work is done by jobs, so results never depend on the core count."""
    os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
    threadpool_limits(1)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{Path(sys.argv[0]).name}: %(message)s"))
    for name in ("sonoscene", "__main__"):
        logging.getLogger(name).handlers = [handler]
        logging.getLogger(name).setLevel(logging.INFO)
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, interrupt)
    try:
        status = main()
        sys.stdout.flush()
        sys.exit(status)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except (InputError, OSError) as error:
        complain(error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def interrupt(*_: object) -> NoReturn:
    """Unwind once: a second signal must not cut the cleaning up short."""
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: None)
    raise KeyboardInterrupt
