"""Opening a site's files, and joining those that are tracks of one take."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sonoscene.audio.files import open_raw
from sonoscene.audio.origins import Origin, grouped_by, resolve_origins
from sonoscene.audio.sources import ChannelNumbers, Source, with_layout
from sonoscene.errors import InputError
from sonoscene.pipeline.model import Model
from sonoscene.survey.problems import Problems
from sonoscene.text import natural_order

LOSSLESS_FIRST = (".wav", ".flac")


@dataclass(eq=False)
class Take:
    """A file, or several that are the channels of one recording."""

    origin: Origin
    paths: list[Path]
    source: Source  # closed, so it only describes the audio
    picked: ChannelNumbers | None

    @property
    def path(self) -> Path:
        return self.origin.path

    @property
    def format(self) -> tuple[object, ...]:
        return self.source.rate, self.source.channels, self.source.layout, self.gain

    @property
    def gain(self) -> str:
        return self.origin.metadata.gain

    @contextmanager
    def open(self) -> Iterator[Source]:
        with ExitStack() as stack:
            tracks = [stack.enter_context(open_raw(path)) for path in self.paths]
            yield with_layout(tracks, self.source.layout, self.picked)


def name_order(path: Path) -> list[str]:
    return natural_order(path.with_suffix(""))


def read_takes(
    paths: Sequence[Path],
    model: Model,
    layout: str | None,
    channels: ChannelNumbers | None,
    problems: Problems,
) -> tuple[list[Take], list[Path]]:
    """The takes that the model can hear, and the files that leave a gap."""
    origins: list[Origin] = []
    formats, unusable = {}, []
    for path in sorted(
        paths, key=lambda p: (name_order(p), p.suffix.lower() not in LOSSLESS_FIRST)
    ):
        try:
            with open_raw(path) as source:
                origin = Origin.of(path, source)
        except InputError as error:
            problems.fail(path, error)
            unusable.append(path)
            continue
        if origins and origins[-1].path.with_suffix("") == path.with_suffix(""):
            problems.doubt(path, f"is left out, as another form of {origins[-1].path.name}")
        else:
            origins.append(origin)
            formats[origin] = source.rate, source.length, source.channels
    resolve_origins(origins)

    takes = []
    for tracks in grouped_by(origins, lambda origin: (origin.take, origin.name.part)):
        alike = [one for one in tracks if formats[one][:2] == formats[tracks[0]][:2]]
        told_how = layout or channels
        joined = alike if told_how or sum(formats[one][2] for one in alike) <= 2 else alike[:1]
        for other in (one for one in tracks if one not in joined):
            advice = "; --channels picks among the tracks of a take" if other in alike else ""
            problems.doubt(
                other.path, f"is left out, as it runs beside {tracks[0].path.name}{advice}"
            )
        try:
            takes.append(join_tracks(joined, model, layout, channels, problems))
        except InputError as error:
            problems.fail(tracks[0].path, error)
            unusable.append(tracks[0].path)
    return takes, unusable


def join_tracks(
    tracks: list[Origin],
    model: Model,
    layout: str | None,
    channels: ChannelNumbers | None,
    problems: Problems,
) -> Take:
    paths = [track.path for track in tracks]
    with ExitStack() as stack:
        sources = [stack.enter_context(open_raw(path)) for path in paths]
        source = with_layout(sources, layout, channels, strict=False)
    for warning in model.validate(source):
        problems.doubt(paths[0], warning)
    for path in paths[1:]:
        problems.doubt(path, f"runs beside {paths[0].name}, and is read as further channels of it")
    return Take(tracks[0], paths, source, channels)
