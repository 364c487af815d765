"""The command lines that several steps share."""

import argparse
import os
import shlex
import sys

from sonoscene import config
from sonoscene.cli.launchers import parse_launcher
from sonoscene.cli.options import Parser
from sonoscene.data.datadir import DataDir
from sonoscene.errors import error_context, require
from sonoscene.pipeline import training
from sonoscene.pipeline.recipe import Recipe
from sonoscene.pipeline.sweeps import load_runs, parse_seeds
from sonoscene.text import printable

RECIPE_OPTIONS = ("systems", "sweep", "seeds", "seed", "nj", "cmd", "gpu-cmd")


def recipe_parser(description: str | None) -> Parser:
    parser = Parser(description, *RECIPE_OPTIONS)
    parser.add_paths("work_dir")
    return parser


def recipe_of(args: argparse.Namespace) -> Recipe:
    with error_context("--systems", ValueError):
        names = shlex.split(args.systems)
    systems = load_runs(names, args.sweep, parse_seeds(args.seeds))
    launchers = (parse_launcher(cmd, args.nj) for cmd in (args.cmd, args.gpu_cmd or args.cmd))
    return Recipe(args.work_dir.absolute(), systems, args.seed, args.nj, *launchers)


def parse_recipe(description: str | None) -> Recipe:
    return recipe_of(recipe_parser(description).parse_args())


def command_line() -> str:
    """As the user typed it."""
    return printable(os.environ.get("SONOSCENE_COMMAND") or shlex.join(sys.argv))


def train_step(description: str | None, kind: str | None = None, conf: str | None = None) -> None:
    """Train one model: of any classifier, or else of a `kind`, by default with `conf`."""
    parser = Parser(description, "seed", "nj", "device")
    parser.add_paths("data", "model")
    classifier, args = parser.parse_configured("classifier", conf)
    found = config.type_name(classifier)
    require(kind in (None, found), f"{args.config}: is of the type {found}; use steps/train.py")
    training.train(classifier, DataDir.read(args.data), args.model, args.seed, args.device, args.nj)
