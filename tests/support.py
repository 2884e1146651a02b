"""Helpers that tests of several packages share."""

import contextlib
import io
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from rarebird.cli import main
from rarebird.model.state import pack, resolve, unpack

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def shared(relative):
    """Return a path under ../shared, or skip the test where that folder is absent."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}, which is not part of the repository")
    return path


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def run_cli(*arguments):
    """Run the `rarebird` command in this process."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["rarebird", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return Finished(status, out.getvalue(), err.getvalue())


def stored_and_restored(value, expected_type):
    """Pass a method or a record through the model file's encoding and checks."""
    arrays = []
    return unpack(resolve(pack(value, arrays), arrays), expected_type)
