"""The workbench's pages and the requests that its script makes. They name records by id alone."""

from rarebird.workbench.routes import (
    classify,
    detect,
    downloads,
    files,
    findings,
    forecast,
    runs,
    table,
)

ROUTERS = [
    module.router
    for module in (files, runs, table, findings, downloads, detect, classify, forecast)
]
