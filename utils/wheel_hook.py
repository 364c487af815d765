"""Puts the recipes inside the wheel, for `sonoscene init` to lay out."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PATTERNS = (
    "conf/**/*.conf",
    "egs/*/run.sh",
    "egs/*/cmd.sh",
    "local/*.*",
    "steps/*.py",
    "utils/*.*",
)


class Recipes(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        for pattern in () if version == "editable" else (*PATTERNS, "path.sh"):
            for path in root.glob(pattern):
                build_data["force_include"][str(path)] = (
                    f"sonoscene/recipes/{path.relative_to(root)}"
                )
