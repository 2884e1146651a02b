"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil

import pytest

from tests.support import ROOT, run_cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def commands(block):
    lines = (line.removeprefix(".venv/bin/") for line in block.replace("\\\n", " ").splitlines())
    words = (shlex.split(line, comments=True) for line in lines if line.startswith("rarebird "))
    # The workbench runs until it is stopped, and has tests of its own.
    return [arguments for _, *arguments in words if arguments[0] != "ui"]


@pytest.mark.filterwarnings("ignore:.*holds rows of the training data")
@pytest.mark.parametrize(
    "path", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(path, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in BLOCK.findall(path.read_text("utf-8")):
        if language == "python":
            exec(compile(block, path.name, "exec"), namespace)
            continue
        for arguments in commands(block):
            finished = run_cli(*arguments)
            assert finished.status == 0, (arguments, finished.err)


def test_links_lead_to_files():
    broken = [
        (page.name, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert broken == []
