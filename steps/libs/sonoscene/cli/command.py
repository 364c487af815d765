"""Tell where a recording was made.

  sonoscene train --corpus DIR        cross-validate, and train a model in work/
  sonoscene classify MODEL AUDIO...   print the scene of each file
  sonoscene survey [MODEL] AUDIO OUT  follow levels and scenes along a recording
  sonoscene score MODEL DATA OUT      test a model on labelled audio
  sonoscene init DIR                  lay out the recipes in DIR, to run or to edit

Each takes --help.
"""

import logging
import os
import runpy
import shlex
import sys
import tempfile
from pathlib import Path

from sonoscene.cli.init import BESIDE_RUN_SH, lay_out
from sonoscene.cli.options import Parser
from sonoscene.cli.running import run
from sonoscene.paths import RECIPES
from sonoscene.pipeline.local_jobs import call_with_children
from sonoscene.version import __version__

log = logging.getLogger(__name__)


def init() -> None:
    """Lay out the recipes in a directory. Run it again after an upgrade: it keeps your edits."""
    parser = Parser(init.__doc__)
    parser.add_paths("dir")
    root = parser.parse_args().dir
    lay_out(root)
    log.info("the recipes are in %s; try %s --demo", root / "egs", root / "egs/eigenscape/run.sh")


def train() -> int:
    """Run the custom recipe, from a folder of links that lasts only as long."""
    links = {name: RECIPES / name for name in BESIDE_RUN_SH}
    links |= {name: RECIPES / "egs/custom" / name for name in ("run.sh", "cmd.sh")}
    variables = {
        "SONOSCENE_PYTHON": sys.executable,
        "SONOSCENE_NAME": sys.argv[0],
        "SONOSCENE_COMMAND": f"{sys.argv[0]} {shlex.join(sys.argv[1:])}",
    }
    with tempfile.TemporaryDirectory(prefix="sonoscene-") as recipe:
        for name, target in links.items():
            Path(recipe, name).symlink_to(target)
        line = ["bash", f"{recipe}/run.sh", "--work-dir=work", *sys.argv[1:]]
        return call_with_children(line, os.environ | variables)


def main() -> None:
    parser = Parser(__doc__, usage="sonoscene {train,classify,survey,score,init} ...")
    parser.add_argument("--version", action="version", version=f"sonoscene {__version__}")
    parser.add_argument("command", choices=["train", "classify", "survey", "score", "init"])
    command = parser.parse_args(sys.argv[1:2]).command
    own = {"init": init, "train": train}
    script = str(RECIPES / f"steps/{command}.py")
    action = own.get(command) or runpy.run_path(script, run_name="sonoscene.step")["main"]
    sys.argv[:2] = [f"sonoscene {command}"]
    run(action)
