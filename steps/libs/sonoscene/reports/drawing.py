"""Drawing the figures of a page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.figure import Figure

from sonoscene.reports.page import Picture

STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # the browser's fonts have every script
    "svg.hashsalt": "sonoscene",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def colour(number: int) -> tuple[float, ...]:
    """Ten strong colours, then their pale versions."""
    return matplotlib.colormaps["tab20"](2 * number % 20 + number // 10 % 2)


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield


def picture(title: str, figure: Figure, note: str = "") -> Picture:
    content = io.BytesIO()
    figure.savefig(content, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    uri = "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
    return Picture(title, uri, note)
