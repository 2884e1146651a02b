"""What has changed since format 1 in the records that kernels read."""

from rarebird.model.format1.change import Change

CHANGES: tuple[Change, ...] = ()
