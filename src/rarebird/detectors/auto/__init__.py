"""The default detector. See docs/auto.md."""

from rarebird.detectors.auto.detector import AutoDetector

__all__ = ["AutoDetector"]
