"""A result as a notebook shows it: what the terminal prints, and the report's first charts."""

from rarebird.jobs.result import Result
from rarebird.reports.html import chart_script, render_template, report_style
from rarebird.reports.page import Block, Chart, Page, Section, brief_for, page_for

# The height of a chart's title, legend, caption and margins, in pixels.
_AROUND_CHART, _USUAL_HEIGHT = 180, 300


def render_notebook(result: Result) -> str:
    """Return a fragment whose text needs no script, and whose style reaches nothing beyond it.

    Charts go in a frame of their own, with their library, so that they draw offline.
    """
    frame, height = "", 0
    if charts := _first_charts(page_for(result)):
        blocks: list[Block] = [*charts]
        page = Page("", "", [Section("", blocks)])
        frame = render_template(
            "charts.html", page=page, style=report_style(), script=chart_script()
        )
        heights = (chart.spec.get("height") for chart in charts)
        height = max(h if isinstance(h, int) else _USUAL_HEIGHT for h in heights) + _AROUND_CHART
    brief = Page("", result.summary, [Section("", brief_for(result))], result.notes)
    return render_template("notebook.html", page=brief, frame=frame, height=height)


def _first_charts(page: Page) -> list[Chart]:
    """Return one line of charts: a wide one, or up to two others."""
    charts = [b for section in page.sections for b in section.blocks if isinstance(b, Chart)]
    return charts[:1] if any(chart.wide for chart in charts[:2]) else charts[:2]
