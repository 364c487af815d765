"""Tables and figures, as Markdown and as a self-contained HTML page. Users' text stays text."""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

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


class PageTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    kind: str = "numbers"  # or "text", or "matrix": percentages, shaded
    clips: Sequence[str] = ()  # for each row, the address of a clip to play


class Picture(NamedTuple):
    title: str
    uri: str
    note: str = ""
    kind: str = "picture"


class Opening(NamedTuple):
    title: str
    warnings: Sequence[str]
    verdict: Sequence[tuple[str, str]]  # topics and their text
    notes: Sequence[str]


Section = PageTable | Picture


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


def html(opening: Opening, sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True
    )
    template = environment.get_template("page.html")
    shown = [section for section in sections if isinstance(section, Picture) or section.rows]
    return template.render(**opening._asdict(), sections=shown)


def escaped(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*|]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def markdown(opening: Opening, tables: Sequence[PageTable]) -> str:
    paragraphs = [f"# {escaped(opening.title)}"]
    paragraphs += [f"**{escaped(text)}**" for text in opening.warnings]
    paragraphs += [f"**{topic}** {escaped(text)}" for topic, text in opening.verdict]
    paragraphs += map(escaped, opening.notes)
    for table in (table for table in tables if table.rows):
        rows = [[escaped(cell) for cell in row] for row in (table.header, *table.rows)]
        widths = [min(max(3, *map(len, column)), 40) for column in zip(*rows)]
        rows.insert(1, ["-" * width for width in widths])
        lines = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
        paragraphs += [f"## {escaped(table.title)}", "\n".join(lines), escaped(table.note)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
