"""A file does not depend on Python's names."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import rarebird
from rarebird.core.checks import DamagedState
from rarebird.core.stored import stored
from rarebird.model.format1.change import Change
from rarebird.model.state import pack, unpack

RELEASED = Path(__file__).parent / "released"


@stored("circle")
@dataclass
class Circle:
    size: float


@stored("square")
@dataclass
class Square:
    size: float


@stored("square", keys={"side": "size"})
@dataclass
class Renamed:
    side: float


def test_a_class_and_its_field_can_be_renamed():
    assert unpack(pack(Square(2.0), []), Circle | Renamed) == Renamed(2.0)


@pytest.mark.parametrize(
    "data", [{"$type": "square"}, {"$type": "square", "size": 1, "x": 1}, {"size": 1}]
)
def test_a_record_needs_its_tag_and_exactly_its_keys(data):
    with pytest.raises(DamagedState):
        unpack(data, Circle | Square)


def test_no_class_is_named_in_a_file():
    sources = "".join(p.read_text("utf-8") for p in Path(rarebird.__file__).parent.rglob("*.py"))
    classes = set(re.findall(r"^class (\w+)", sources, re.MULTILINE))
    for path in RELEASED.glob("1/*.rbm"):
        text = json.dumps(pack(rarebird.load(path), []))
        assert not classes & set(re.findall(r'"(\w+)"', text))


def test_a_change_takes_its_steps_in_order():
    def double(fields):
        fields["c"] = fields["a"] * fields["factor"]

    change = Change(
        "Old",
        tag="new",
        rename={"a": "b", "b": "a"},
        add={"factor": 2},
        add_params={"depth": 3},
        convert=double,
        drop=("a", "factor"),
    )
    change.apply(fields := {"a": 1, "b": np.array([5]), "$params": {}})
    assert fields == {"$type": "new", "$params": {"depth": 3}, "b": 1, "c": np.array([10])}
