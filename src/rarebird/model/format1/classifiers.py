"""What has changed since format 1 in classifiers and their models."""

from rarebird.model.format1.change import Change

CHANGES: tuple[Change, ...] = ()
