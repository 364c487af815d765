"""Tell where a recording was made.

  sonoscene init DIR                  lay out the recipes in DIR
  sonoscene classify MODEL AUDIO...   print the scene of each file
  sonoscene survey MODEL AUDIO OUT    follow scenes and levels along a recording

Each takes --help.
"""

import logging
import runpy
import shlex
import shutil
import sys
from pathlib import Path

from sonoscene import __version__, cli
from sonoscene.errors import require
from sonoscene.files import RECIPES

LINKED = ("conf", "local", "steps", "utils", "path.sh")

log = logging.getLogger(__name__)


def init() -> None:
    """Lay out the recipes in a directory. They run in this Python environment."""
    parser = cli.Parser(init.__doc__)
    parser.add_paths("dir")
    root: Path = parser.parse_args().dir
    taken = [name for name in (*LINKED, "egs") if (root / name).exists()]
    require(not taken, f"{root} already holds {', '.join(taken)}; choose another directory")
    for name in LINKED[:-1]:
        shutil.copytree(RECIPES / name, root / name, ignore=shutil.ignore_patterns("libs", "__*"))
    python = f"SONOSCENE_PYTHON=${{SONOSCENE_PYTHON:-{shlex.quote(sys.executable)}}}\n"
    (root / "path.sh").write_text(python + (RECIPES / "path.sh").read_text(), encoding="utf-8")
    for script in RECIPES.glob("egs/*/run.sh"):
        recipe = root / "egs" / script.parent.name
        recipe.mkdir(parents=True)
        for name in ("run.sh", "cmd.sh"):
            shutil.copy(script.with_name(name), recipe)
        for name in LINKED:
            (recipe / name).symlink_to(Path("../..", name))
    for script in root.glob("egs/*/run.sh"):
        script.chmod(0o755)
    log.info("the recipes are in %s; try %s --demo", root / "egs", root / "egs/eigenscape/run.sh")


def main() -> None:
    parser = cli.Parser(__doc__, usage="sonoscene {init,classify,survey} ...")
    parser.add_argument("--version", action="version", version=f"sonoscene {__version__}")
    parser.add_argument("command", choices=["init", "classify", "survey"])
    command = parser.parse_args(sys.argv[1:2]).command
    del sys.argv[1]
    if command == "init":
        cli.run(init)
    step = runpy.run_path(str(RECIPES / "steps" / f"{command}.py"))
    sys.argv[0] = f"sonoscene {command}"
    cli.run(step["main"])
