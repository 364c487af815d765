"""What the results mean, in words for someone who has to act on them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from sonoscene.data.datadir import NO_SCENE
from sonoscene.reports.findings import Findings
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.statistics import Estimate

GOOD, FAIR = 0.8, 0.6  # accuracies
SURE, MIN_SURE_ANSWERS = 0.9, 20
NOTABLE_CONFUSION = 0.1  # of a scene's segments
ENOUGH_LOCATIONS = 8  # of a scene
MOST_NAMED = 5


class Paragraph(NamedTuple):
    topic: str
    text: str


def listed(names: Iterable[str]) -> str:
    names = list(names)
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def verdict(findings: Findings) -> list[Paragraph]:
    if not findings.shown:
        nothing = (
            "The model was trained, but could not be tested, so nothing says how far to trust it. "
            "No scene has audio from two locations, or from two well-separated times."
        )
        advice = "Record or label each scene at another place, or on another day."
        return [Paragraph("Not tested.", nothing), Paragraph("What to record next.", advice)]
    outcomes = findings.shown[0]
    # The folds choose where there are any, so that a test set has no say.
    chooser = min(findings.shown, key=lambda own: own.is_held_out)
    lead = int(chooser.correct.mean(axis=0).argmax())
    parts = {
        "How far to trust it.": trust(outcomes, lead),
        "Against chance.": against_chance(outcomes, lead),
        "The other systems.": comparison(outcomes, lead, findings),
        "Scenes that it confuses.": confusions(outcomes, lead),
        "Not tested.": untested(findings),
        "What to record next.": advice_for(findings, lead),
    }
    paragraphs = (Paragraph(topic, " ".join(sentences)) for topic, sentences in parts.items())
    return [paragraph for paragraph in paragraphs if paragraph.text]


def beats_chance(outcomes: Outcomes, system: int) -> bool:
    return outcomes.balanced_accuracy[system].low > 1 / len(outcomes.scenes)


def trust(outcomes: Outcomes, system: int) -> Iterator[str]:
    name, accuracy = outcomes.systems[system], outcomes.accuracy[system]
    if "blocks" in outcomes.data.corpus:
        tested = "from other times at the same site"
    else:
        tested = "of the test set" if outcomes.is_held_out else "from places that it had not heard"
    yield f'The system "{name}" named the right scene for {points(accuracy.value)} % of the'
    yield f"segments {tested}."
    yield f"On more such audio, expect {points(accuracy.low)} to {points(accuracy.high)} %."
    if "blocks" in outcomes.data.corpus:
        yield "This figure is for other times at this site, and not for new places."
    elif outcomes.data.corpus.get("maybe_one_site"):
        yield "That takes separate files for separate places. If they are all from one site, the"
        yield "figure is for other times at that site, and not for new places."
    yield reliance(accuracy) if beats_chance(outcomes, system) else "Do not rely on it yet."
    sure = outcomes.confidences(name) >= SURE
    if sure.sum() >= MIN_SURE_ANSWERS:
        yield f"It gave a probability of {SURE} or more to {points(sure.mean())} % of its answers,"
        yield f"and {points(outcomes.correct[sure, system].mean())} % of those were right."


def points(share: float) -> str:
    """Never rounded up to 100."""
    return str(min(round(100 * share), 100 if share == 1 else 99))


def reliance(accuracy: Estimate) -> str:
    if accuracy.low >= GOOD:
        return "You can rely on it for totals, and should listen to single answers that matter."
    if accuracy.low >= FAIR:
        return "Use it for a first sorting, and check its answers by ear."
    if accuracy.value >= GOOD:
        return "That looks good, but too little was tested to rely on it."
    return "Take its answers only as a rough guide."


def against_chance(outcomes: Outcomes, system: int) -> Iterator[str]:
    if len(outcomes.scenes) == 1:
        yield "Only one scene was tested, so always naming it would have done as well."
        return
    balanced, chance = outcomes.balanced_accuracy[system].value, 1 / len(outcomes.scenes)
    if beats_chance(outcomes, system):
        yield "It clearly beats chance."
    elif balanced > chance:
        yield "It is not clearly better than chance: its lead could be luck."
    else:
        yield "It is no better than chance."
    yield f"With all {len(outcomes.scenes)} scenes counting alike it gets {points(balanced)} %,"
    yield f"where guessing gets {points(chance)} %."


def comparison(outcomes: Outcomes, lead: int, findings: Findings) -> Iterator[str]:
    others = [number for number in range(len(outcomes.systems)) if number != lead]
    close = [outcomes.systems[n] for n in others if outcomes.difference(lead, n).low <= 0]
    if others:
        where = " in cross-validation" if len(findings.shown) > 1 else ""
        yield f"It had the highest score of {len(outcomes.systems)}{where},"
        yield f"but is not clearly better than {listed(close)}." if close else "by a clear margin."
    if len(findings.models) > len(findings.variants):
        yield "These figures are of the first seed, and the sweep's table has the means."


def confusions(outcomes: Outcomes, system: int) -> Iterator[str]:
    answers, shares = outcomes.confusion(system)
    np.fill_diagonal(shares, 0)
    ranked = zip(*np.unravel_index(np.argsort(-shares, None, "stable")[:MOST_NAMED], shares.shape))
    pairs = [
        f"{outcomes.scenes[row]} for {answers[column]} ({points(shares[row, column])} %)"
        for row, column in ranked
        if shares[row, column] >= NOTABLE_CONFUSION and answers[column] != NO_SCENE
    ]
    if pairs:
        yield f"It takes {listed(pairs)}."
    else:
        yield "No scene is taken for another in a tenth of its segments."


def untested(findings: Findings) -> Iterator[str]:
    if findings.untested:
        cause = "its audio is from too few places or times to hold any of it out"
        if findings.shown[0].is_held_out:
            cause = "the test set has none of it"
        yield f"The model was trained on {listed(findings.untested)}, but that is not tested:"
        yield f"{cause}."
    if unlearnt := findings.unlearnt:
        yield f"The model does not know {listed(sorted(unlearnt))}. The figures leave out those"
        yield f"{unlearnt.total()} segments, and predictions.tsv has its answers to them."


def advice_for(findings: Findings, system: int) -> Iterator[str]:
    outcomes, counts = findings.shown[0], findings.locations_by_scene
    more = "on other days" if "blocks" in findings.data.corpus else "at new places"
    accuracy = {s: own[system].value for s, own in zip(outcomes.scenes, outcomes.scene_accuracy)}
    weak = sorted((scene for scene in accuracy if accuracy[scene] < GOOD), key=accuracy.__getitem__)
    if needy := [*findings.untested, *weak]:
        yield f"Record {listed(needy)} {more} first."
    if (fewest := min(counts[scene] for scene in outcomes.scenes)) < ENOUGH_LOCATIONS:
        yield f"A scene has audio from as few as {fewest} {outcomes.units}. Aim for"
        yield f"{ENOUGH_LOCATIONS} of each: short recordings {more} help more than longer ones."
    elif not needy:
        yield f"No scene stands out as weak. More recordings {more} would narrow the range."
    if weak:
        yield "Listen to the confident mistakes too, as they often show a wrong label."
