"""An export as a page."""

from rarebird.jobs.export.job import ExportResult
from rarebird.reports.page import Page, Section, Text


def page(result: ExportResult) -> Page:
    sections = [Section("", [Text(result.text, code=True)])]
    return Page(f"The tree of {result.source_name}", result.summary, sections, result.notes)
