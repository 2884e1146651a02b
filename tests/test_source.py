"""Rules about the source that no linter checks."""

import ast
import re
from collections import Counter

import rarebird as rb
from tests.support import ROOT

TREES = {
    path.relative_to(ROOT / "src/rarebird").as_posix(): ast.parse(path.read_text("utf-8"))
    for path in (ROOT / "src/rarebird").rglob("*.py")
}


def test_a_class_name_means_one_thing():
    names = Counter(
        node.name
        for tree in TREES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_interfaces_spell_flags():
    spelt = [
        (path, node.value)
        for path, tree in TREES.items()
        if not path.startswith(("cli/", "workbench/"))
        and not path.endswith(("options.py", "flags.py"))
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and re.search(r"(?<![\w(-])--[a-z]{2}", node.value)
    ]
    assert spelt == []


def test_type_checkers_see_every_name_that_the_docs_show():
    docs = " ".join(path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md"))
    shown = set(dir(rb)) & set(re.findall(r"(?:rb\.|`(?=[A-Z]))(\w+)", docs))
    seen = {node.asname for node in ast.walk(TREES["__init__.py"]) if isinstance(node, ast.alias)}
    assert {"detect", "SVMClassifier"} <= shown <= seen
