"""Tables and figures, as Markdown and as a self-contained HTML page. Users' text stays text."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class PageTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    kind: str = "numbers"  # or "text"; "compact": short numbers; "matrix": percentages, shaded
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


def render(template: str, opening: Opening, **content: object) -> Iterator[str]:
    """A page in parts. Templates lie beside the reports' and the surveys' modules."""
    import jinja2  # not needed until there is a page to write

    loaders = [jinja2.PackageLoader(f"sonoscene.{package}") for package in ("reports", "survey")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders), autoescape=True, trim_blocks=True
    )
    return environment.get_template(template).generate(**opening._asdict(), **content)


def html(opening: Opening, sections: Sequence[Section]) -> str:
    return "".join(render("report.html", opening, sections=sections))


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
