"""What all scripts share: options, messages and exit statuses."""

from sonoscene.cli.options import SHARED, Parser, number
from sonoscene.cli.running import run

__all__ = ["SHARED", "Parser", "number", "run"]
