"""The one settings model behind `fill`, the command line and the Prefect UI's form."""

from sketchfill.engine.settings.csv import CsvSettings
from sketchfill.engine.settings.estimates import EstimateSettings
from sketchfill.engine.settings.model import ModelSettings
from sketchfill.engine.settings.run import RunSettings
from sketchfill.engine.settings.search import SearchSettings
from sketchfill.engine.settings.tables import TableSettings


class Settings(
    TableSettings, CsvSettings, EstimateSettings, ModelSettings, SearchSettings, RunSettings
):
    """How a table is cleaned."""
