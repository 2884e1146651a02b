"""`rarebird demo`."""

import sys
import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Option

from rarebird.cli.run import run
from rarebird.core.examples import example_path
from rarebird.runner import JOBS


def command(
    report: Annotated[Path, Option(metavar="FILE", help="Where to write the report.")] = Path(
        "rarebird-demo.html"
    ),
    browser: Annotated[bool, Option(help="From a terminal, open the report in a browser.")] = True,
) -> None:
    """Look for unusual rows in an example table of orders, and write a report."""
    orders = example_path("orders.csv")
    run(JOBS["detect"].of({"report": str(report)}), [str(orders)], as_json=False)
    print(
        f"\nThis and other example tables are in {orders.parent}\n"
        "Next, try a table of your own: rarebird detect FILE --report report.html\n"
        "Or work in a browser: rarebird ui",
        file=sys.stderr,
    )
    if browser and sys.stdout.isatty():
        webbrowser.open(report.resolve().as_uri())
