#!/usr/bin/env python3
"""Check the systems' conf files and the launchers, before any long work starts."""

from sonoscene import cli, jobs
from sonoscene.recipe import Recipe


def main() -> None:
    recipe = Recipe.from_command_line(__doc__)
    for cmd in (recipe.cmd, recipe.gpu_cmd):
        jobs.run([], cmd, recipe.nj, "")


if __name__ == "__main__":
    cli.run(main)
