"""Laying out the recipes in a directory of the user's, again after an upgrade if need be.

Scripts are links into the package, so they always match it. The files that users edit are copies.
"""

import logging
import shlex
import shutil
import sys
from itertools import count
from pathlib import Path

from sonoscene.digests import file_digest
from sonoscene.errors import require
from sonoscene.paths import RECIPES
from sonoscene.text import read_json, read_text
from sonoscene.writing import write_json, write_text

BESIDE_RUN_SH = ("conf", "local", "steps", "utils", "path.sh")
COPIED = ("conf/**/*.conf", "egs/*/cmd.sh", "egs/*/run.sh")
RECORD = ".sonoscene-init.json"  # the digest of each copy as it was laid out
PATH_SH = """SONOSCENE_PYTHON=${{SONOSCENE_PYTHON:-{python}}}
. {package_path_sh} || return
SONOSCENE_ROOT=$(unset CDPATH && cd -P "$(dirname "${{BASH_SOURCE[0]:-$0}}")/conf" && cd .. && pwd)
"""

log = logging.getLogger(__name__)


def lay_out(root: Path) -> None:
    taken = [name for name in (*BESIDE_RUN_SH, "egs") if (root / name).exists()]
    path_sh = root / "path.sh"
    ours = (root / RECORD).exists() or (
        path_sh.is_file() and read_text(path_sh).startswith("SONOSCENE_PYTHON=")
    )
    require(ours or not taken, f"{root} already holds {', '.join(taken)}; choose another directory")
    layer = Layer(root)
    for source in (path for pattern in COPIED for path in sorted(RECIPES.glob(pattern))):
        layer.copy(source)
    layer.write_path_sh()
    for source in (RECIPES / "steps", RECIPES / "utils", *RECIPES.glob("local/*.*")):
        layer.link(root / source.relative_to(RECIPES), source)
    for script in RECIPES.glob("egs/*/run.sh"):
        for name in BESIDE_RUN_SH:
            layer.link(root / script.relative_to(RECIPES).with_name(name), Path("../..", name))
    write_json(root / RECORD, layer.digests)
    if layer.backup.exists():
        log.info("the scripts that were here before are in %s", layer.backup)


class Layer:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.digests: dict[str, str] = read_json(root / RECORD) if (root / RECORD).exists() else {}
        backups = (root / f"backup{number or ''}" for number in count())
        self.backup = next(path for path in backups if not path.exists())

    def is_edited(self, name: str) -> bool:
        path = self.root / name
        return path.exists() and file_digest(path) != self.digests.get(name)

    def set_aside(self, path: Path) -> None:
        kept = self.backup / path.relative_to(self.root)
        kept.parent.mkdir(parents=True, exist_ok=True)
        path.rename(kept)

    def copy(self, source: Path) -> None:
        name = str(source.relative_to(RECIPES))
        path = self.root / name
        if self.is_edited(name) and file_digest(path) != file_digest(source):
            if source.name != "run.sh" or name in self.digests:
                log.info("keeping %s, which differs from this release's %s", path, source)
                return
            self.set_aside(path)  # of a release that kept no record
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, path)
        if source.name == "run.sh":
            path.chmod(0o755)
        self.digests[name] = file_digest(path)

    def write_path_sh(self) -> None:
        path = self.root / "path.sh"
        if self.is_edited(path.name):
            self.set_aside(path)
        python, package_path_sh = shlex.quote(sys.executable), shlex.quote(str(RECIPES / path.name))
        write_text(path, PATH_SH.format(python=python, package_path_sh=package_path_sh))
        self.digests[path.name] = file_digest(path)

    def link(self, path: Path, target: Path) -> None:
        if path.is_symlink():
            path.unlink()
        elif path.exists():
            self.set_aside(path)
        path.parent.mkdir(exist_ok=True)
        path.symlink_to(target)
