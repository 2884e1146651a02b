"""A page as HTML: one self-contained file, or a fragment for the workbench."""

import zlib
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from platformdirs import user_cache_path

from rarebird.core.errors import InputError
from rarebird.core.files import PathLike, atomic_write
from rarebird.jobs.result import Result
from rarebird.reports.page import Page, page_for

_EXPORTS = "window.vegaEmbed = vegaEmbed;"


def write_report(result: Result, path: PathLike) -> None:
    """Write a job's result as one HTML file that opens offline."""
    content = render_report(page_for(result))
    with atomic_write(path) as temporary:
        temporary.write_text(content, encoding="utf-8")


def render_report(page: Page) -> str:
    """Return the whole document, with its style and scripts inline."""
    return render_template("report.html", page=page, style=report_style(), script=chart_script())


def render_sections(page: Page) -> str:
    """Return the sections and notes alone. They need `report_style` and `chart_script`."""
    return render_template("sections.html", page=page)


def render_template(name: str, **values: object) -> str:
    return _environment().get_template(name).render(values)


def report_style() -> str:
    return _asset("report.css")


@cache
def chart_script() -> str:
    """Return Vega and `drawCharts(element)`, which is called once on the whole document."""
    return f"{_vega_bundle()}\n;{_asset('charts.js')}"


def _vega_bundle() -> str:
    """Bundle Vega, which takes over a second, once per user rather than once per report."""
    cached = user_cache_path("rarebird") / f"vega-{version('vl-convert-python')}.zz"
    # It is compressed for the checksum: a damaged script would leave every report without charts.
    with suppress(OSError, zlib.error):
        return zlib.decompress(cached.read_bytes()).decode()
    import vl_convert

    bundle = vl_convert.javascript_bundle(_EXPORTS).replace("</script", r"<\/script")
    with suppress(OSError, InputError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(cached) as temporary:
            temporary.write_bytes(zlib.compress(bundle.encode(), 1))
    return bundle


def _asset(name: str) -> str:
    return (files("rarebird.reports") / "templates" / name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("rarebird.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
