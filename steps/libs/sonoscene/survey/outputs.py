"""Writing a survey's files."""

from pathlib import Path

from sonoscene.ownership import claim
from sonoscene.pipeline.model import Model
from sonoscene.survey import page, tables
from sonoscene.survey.options import SurveyOptions
from sonoscene.survey.results import Survey
from sonoscene.survey.surveying import run_survey
from sonoscene.writing import write_together

TABLES = {
    "timeline.csv": tables.timeline_csv,
    "scenes.csv": tables.scenes_csv,
    "problems.csv": tables.problems_csv,
    "labels.txt": tables.audacity_labels,
}
PAGE = "survey.html"
NAMES = (*TABLES, PAGE)


def survey_into(directory: Path, model: Model, audio: Path, options: SurveyOptions) -> Survey:
    """The directory is claimed first, so that a week's work is never refused at its end."""
    with claim(directory, NAMES):
        survey = run_survey(model, audio, options)
        texts = {name: table(survey) for name, table in TABLES.items()}
        write_together(directory, texts | {PAGE: page.render(survey, model)})
    return survey
