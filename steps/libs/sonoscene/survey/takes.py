"""Opening a site's files, and joining those that are tracks of one take."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Self

from sonoscene.audio.files import open_raw
from sonoscene.audio.names import parse_name
from sonoscene.audio.origins import Origin, equally_long, grouped_by, resolve_origins
from sonoscene.audio.sources import ChannelNumbers, Source, with_layout
from sonoscene.errors import InputError, require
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

    @classmethod
    def of(
        cls,
        paths: list[Path],
        layout: str | None,
        picked: ChannelNumbers | None,
        origin: Origin | None = None,
    ) -> Self:
        with ExitStack() as stack:
            tracks = [stack.enter_context(open_raw(path)) for path in paths]
            source = with_layout(tracks, layout, picked, strict=False)
        return cls(origin or Origin.of(paths[0], tracks[0]), paths, source, picked)

    @property
    def path(self) -> Path:
        return self.origin.path

    @property
    def format(self) -> tuple[object, ...]:
        return self.source.rate, self.source.channels, self.source.layout, self.gain

    @property
    def gain(self) -> str:
        return self.origin.metadata.gain

    @property
    def zone(self) -> tzinfo | None:
        """That of its time stamp."""
        return self.origin.stamp.time.tzinfo if self.origin.stamp else None

    @contextmanager
    def open(self) -> Iterator[Source]:
        with ExitStack() as stack:
            tracks = [stack.enter_context(open_raw(path)) for path in self.paths]
            yield with_layout(tracks, self.source.layout, self.picked)


def name_order(path: Path) -> list[str]:
    return natural_order(path.with_suffix(""))


def read_takes(
    paths: Sequence[Path],
    model: Model | None,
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
            formats[origin] = source.rate, source.channels
    resolve_origins(origins)

    takes, bad = [], {(path.parent, *take_and_part(path)): path for path in unusable}
    for tracks in grouped_by(origins, lambda origin: (origin.take, origin.name.part)):
        lead = max(tracks, key=lambda track: round(track.seconds))
        alike = [t for t in tracks if formats[t][0] == formats[lead][0] and equally_long([t, lead])]
        lost = bad.get((lead.path.parent, *take_and_part(lead.path)))
        if lost in unusable:
            unusable.remove(lost)  # its take fills the gap
        try:
            if layout is not None or channels is not None:
                # Without one track, the others would take its channels' numbers.
                whole = len(alike) == len(tracks) and not (lost and lead.name.track)
                require(whole, "is left out, as a track of its take is bad or of another length")
                joined = tracks
            else:
                joined = alike if sum(formats[track][1] for track in alike) <= 2 else alike[:1]
            takes.append(join_tracks(joined, model, layout, channels, problems))
        except InputError as error:
            problems.fail(lead.path, error)
            unusable.append(lead.path)
            continue
        for other in (track for track in tracks if track not in joined):
            advice = "; --channels picks among the tracks of a take" if other in alike else ""
            problems.doubt(other.path, f"is left out, as it runs beside {lead.path.name}{advice}")
    return takes, unusable


def take_and_part(path: Path) -> tuple[str, str]:
    name = parse_name(path.stem)
    return name.take, name.part


def join_tracks(
    tracks: list[Origin],
    model: Model | None,
    layout: str | None,
    channels: ChannelNumbers | None,
    problems: Problems,
) -> Take:
    paths = [track.path for track in tracks]
    take = Take.of(paths, layout, channels, tracks[0])
    for warning in model.validate(take.source) if model else ():
        problems.doubt(paths[0], warning)
    if tracks[0].stamps_disagree:
        problems.doubt(paths[0], "the times in its header and its name are more than a day apart")
    for path in paths[1:]:
        problems.doubt(path, f"runs beside {paths[0].name}, and is read as further channels of it")
    return take
