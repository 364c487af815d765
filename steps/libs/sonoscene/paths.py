"""Where the library, its scripts and its conf files are."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# conf/, steps/ and the rest lie inside an installed package, and around it in a checkout.
RECIPES = PACKAGE / "recipes" if (PACKAGE / "recipes").is_dir() else PACKAGE.parents[2]
# path.sh names the copy in use, which `sonoscene init` may have laid out and the user edited.
ROOT = Path(os.environ.get("SONOSCENE_ROOT") or RECIPES)
