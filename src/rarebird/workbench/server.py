"""The workbench's server: one application, behind one guard, on this computer alone."""

import mimetypes
import os
import socket
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from rarebird.core.errors import Cancelled, InputError
from rarebird.core.mentions import spelled
from rarebird.reports.html import chart_script, report_style
from rarebird.workbench.context import Workbench, link_under, render
from rarebird.workbench.fields import FORMS, as_label
from rarebird.workbench.forms import method_settings
from rarebird.workbench.guard import HOST, Guard, Keys
from rarebird.workbench.results import ResultCache
from rarebird.workbench.routes import ROUTERS
from rarebird.workbench.runner import Runner
from rarebird.workbench.workers import Workers
from rarebird.workbench.workspace import Missing, Workspace, without_paths

_GONE = "There is nothing here. The run or the file may have been deleted."


def serve(folder: Path, *, port: int, open_browser: bool, upload_bytes: int) -> None:
    """Print the link, and answer requests until interrupted."""
    os.umask(0o077)
    workspace, listener = Workspace(folder), _listen(port)
    keys = Keys(listener.getsockname()[1])
    link_under(keys.root)
    workers, cache = Workers(), ResultCache()
    bench = Workbench(workspace, workers, cache, Runner(workspace, workers, cache), upload_bytes)
    config = uvicorn.Config(
        Guard(_application(bench), keys, upload_bytes),
        interface="asgi3",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        log_level="warning",
        timeout_graceful_shutdown=1,
    )
    print(f"The workbench is at {keys.link()}")
    print(f"Your work is kept in {workspace.root}. Press Ctrl+C to stop.", flush=True)
    threading.Thread(target=chart_script, daemon=True).start()
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[keys.single_use_link()], daemon=True).start()
    try:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
    finally:
        workers.close()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Leave out --port to take any free one."
        ) from error
    # Without this, each small answer waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _application(bench: Workbench) -> FastAPI:
    # FastAPI's own pages load their scripts from the network.
    app = FastAPI(openapi_url=None, docs_url=None, redoc_url=None)
    app.state.workbench = bench
    # This imports every method now. Two requests that did so at once could each see half a module.
    for job in FORMS:
        method_settings(job)
    for router in ROUTERS:
        app.include_router(router)

    @app.get("/shared/report.css")
    def style() -> Response:
        return Response(report_style(), media_type="text/css")

    @app.get("/shared/charts.js")
    def script() -> Response:
        return Response(chart_script(), media_type="text/javascript")

    # On Windows the types come from the registry, where many programs make scripts plain text.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app.mount("/static", StaticFiles(packages=[("rarebird.workbench", "static")]))

    @app.exception_handler(InputError)
    def explain(request: Request, error: InputError) -> Response:
        message = spelled(error.template, partial(as_label, "inspect"))
        return _fault(request, without_paths(message, bench.workspace.root), 400)

    # A run's files vanish under a request when another tab deletes it.
    for gone in (404, Missing, FileNotFoundError, Cancelled, ClientDisconnect):
        app.add_exception_handler(gone, lambda request, _: _fault(request, _GONE, 404))
    return app


def _fault(request: Request, message: str, status: int) -> Response:
    """To our own script a fault is an answer, to show beside the form, not a failed request."""
    if request.headers.get("x-requested-with") == "workbench":
        return JSONResponse({"error": message})
    return render("fault.html", status, message=message)
