"""The forecast job."""

from rarebird.jobs.forecast.job import forecast
from rarebird.jobs.forecast.result import Outlook

__all__ = ["Outlook", "forecast"]
