#!/usr/bin/env python3
"""Run a recipe as the only one in its work directory, and stop all of it if it is interrupted.

The systems' conf files and the launchers are checked first, before any long work starts.
"""

import argparse
import os
import shlex

from sonoscene import cli, config
from sonoscene.cli.steps import recipe_of, recipe_parser
from sonoscene.pipeline.local_jobs import call_with_children
from sonoscene.pipeline.recipe import Recipe
from sonoscene.pipeline.work_dir import hold_work_dir


def confs_in_use(recipe: Recipe) -> set[str]:
    """The names of the files in conf/ that the systems use: for features, as they stand."""
    paths = [system.classifier_conf for system in recipe.systems]
    paths += [one.conf for s in recipe.systems for one in s.inputs if one.name == one.conf.stem]
    return {path.stem for path in paths if path == config.find_conf(path.stem)}


def main() -> int:
    parser = recipe_parser(__doc__)
    parser.add_argument("--demo", choices=["true", "false"], required=True)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    args = parser.parse_args()
    recipe = recipe_of(args)
    variables = {
        "SONOSCENE_COMMAND": os.environ.get("SONOSCENE_COMMAND") or shlex.join(args.command[1:]),
        "SONOSCENE_CONFS": " ".join(confs_in_use(recipe)),
    }
    with hold_work_dir(recipe, demo=args.demo == "true"):
        return call_with_children(args.command, os.environ | variables)


if __name__ == "__main__":
    cli.run(main)
