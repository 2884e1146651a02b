"""The latest period and the total to come, as the page and the terminal share them."""

import polars as pl

from rarebird.core.words import counted
from rarebird.forecasting.calendar import WEEK
from rarebird.jobs.forecast.result import Outlook
from rarebird.reports.forecast.tables import period_text, whole
from rarebird.reports.page import Figures, Grid


def period_title(result: Outlook) -> str:
    """Name the latest period: "May 2021", or "week 18 of 2021, 3 May to 9 May"."""
    calendar, latest = result.panel.calendar, result.panel.n_periods - 1
    if calendar.step != WEEK:
        return calendar.label(latest)
    year, number = calendar.week_label(latest).split("-W")
    first, last = calendar.starts[latest].item(), calendar.last_days()[latest].item()
    return f"week {int(number)} of {year}, {first.day} {first:%b} to {last.day} {last:%b}"


def change_text(result: Outlook) -> str:
    if (change := result.now.change()) is None:
        return "unknown"
    before, now = change
    if before == now:
        return "none"
    # A percentage of a handful of cases would overstate it.
    is_share = before >= 20 and abs(now / before - 1) >= 0.005
    return f"{now / before - 1:+,.0%}" if is_share else f"{now - before:+,.0f}"


def headline_figures(result: Outlook) -> Figures:
    now, n_areas, noun = result.now, result.panel.n_areas, result.panel.calendar.step.noun
    alike = now.areas["observed"].is_null().equals(now.areas["previous"].is_null())
    so_far = " so far" * (now.nowcast is not None and now.nowcast > now.cases)
    values = {
        f"Cases{so_far}": f"{now.cases:,.0f}",
        f"Change in a {noun}{so_far}{'' if alike else ', same areas'}": change_text(result),
    }
    if n_areas > 1:
        label = "Areas with cases" if now.is_line_list else "Areas reporting"
        values[label] = f"{now.n_reporting:,} of {n_areas:,}"
        values["Areas in excess"] = f"{len(now.in_excess):,}"
    if (median := result.total["q0.5"][0]) is not None:
        values[f"Forecast next {noun}"] = f"{median:,.0f}"
    return Figures(values)


def excess_table(result: Outlook, most: int, *, least: int = 0) -> Grid:
    """List the areas in excess; if fewer than `least`, also those nearest their thresholds."""
    now, noun = result.now, result.panel.calendar.step.noun
    n_excess = len(now.in_excess)
    judged = now.areas.drop_nulls(["observed", "threshold"])
    near = judged.filter(pl.col("alarm") | (pl.col("observed") > 0))
    rows = (near if len(near) else judged).head(max(min(n_excess, most), least))
    columns = {
        "Area": pl.col("label"),
        "Cases": whole("observed"),
        "Expected": whole("expected")
        if (rows["expected"] >= 10).all()
        else pl.col("expected").round(1),
        "Threshold": whole(pl.col("threshold").floor()),
    }
    if n_excess:
        columns[f"{noun.capitalize()}s"] = pl.when("alarm").then("streak")
    told = []
    if n_excess > most:
        told.append(f"The {most} furthest over their thresholds, of {n_excess:,}.")
    elif n_excess and len(rows) > n_excess:
        told.append("Those in excess are marked.")
    elif len(near) and not n_excess and result.panel.n_areas > 1:
        told.append("Areas with cases, the nearest to their thresholds first.")
    if n_excess:
        told.append(f"{noun.capitalize()}s: how many in a row have been in excess.")
    title = "Areas in excess" + ", and the nearest to it" * (len(rows) > n_excess)
    title = title if n_excess else "No area is in excess"
    marked = tuple(rows["alarm"].arg_true())
    return Grid(rows.select(**columns), title, " ".join(told), marked, wide=False, grouped=True)


def silent_table(result: Outlook, most: int) -> Grid:
    silent = result.now.silent
    columns = {
        "Area": pl.col("label"),
        "Last report": period_text(result, "last_period").fill_null("never"),
        "Cases then": whole("last_count"),
    }
    caption = f"{counted(len(silent) - most, 'more area')} not shown." * (len(silent) > most)
    return Grid(
        silent.head(most).select(**columns), "Silent areas", caption, wide=False, grouped=True
    )


def total_table(result: Outlook, most: int = 6) -> Grid:
    noun = result.panel.calendar.step.noun
    rows = [
        (
            row["when"],
            round(row["q0.5"]),
            f"{row['q0.1']:,.0f} to {row['q0.9']:,.0f}",
        )
        for row in result.total.with_columns(when=period_text(result)).head(most).to_dicts()
    ]
    when = noun.capitalize()
    if result.panel.calendar.step == WEEK:
        when += " ending" if result.panel.calendar.dated_by_end else " of"
    table = pl.DataFrame(rows, [when, "Cases", "80% range"], orient="row")
    told = ["The forecast is a median: cases are as likely to be above it as below."]
    if len(result.now.silent):
        told.append("It includes the silent areas.")
    if (covered := result.metrics.get("cover80")) is not None:
        told.append(
            f"In past forecasts, an area's 80% range held its count {covered:.0%} of the time."
        )
    title = "Forecast for all areas together" if result.panel.n_areas > 1 else "Forecast"
    return Grid(table, title, " ".join(told), wide=False, grouped=True)
