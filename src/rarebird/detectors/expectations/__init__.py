"""What each cell of a table is expected to hold, alone and given the rest of its row.

The default detector scores with it, and every detector's reasons are worded from it. It is plain
NumPy, so that asking for reasons compiles nothing.
"""

from rarebird.detectors.expectations.model import Expectations, Rule

__all__ = ["Expectations", "Rule"]
