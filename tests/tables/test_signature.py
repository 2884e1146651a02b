from dataclasses import fields
from inspect import signature

import rarebird as rb
from rarebird.tables.options import ReadOptions


def test_read_table_shows_every_reading_option():
    names = list(signature(rb.read_table).parameters)
    assert names == ["source", *(field.name for field in fields(ReadOptions))]
