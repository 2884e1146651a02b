"""The options of `classify`, checked before any file is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any

from rarebird.classifiers.preprocessing.discretisation import Cuts
from rarebird.core.checks import check_number
from rarebird.core.errors import InputError, unknown_name
from rarebird.core.method import parameter_defaults
from rarebird.model.registry import CLASSIFIERS, make_method, method_class

CostOption = float | str | Sequence[str] | Mapping[Any, float] | None
BinsOption = int | str | Sequence[str] | Mapping[str, int | Sequence[float]] | None

METHODS = ("auto", *CLASSIFIERS)
FILLS = ("auto", "commonest", "likely")
THRESHOLDS = ("auto", "tune", "none")
TREE, VOTE = "c45", "vote"
_MOST_BINS = 100


@dataclass(frozen=True)
class Options:
    """What the user asked for; see `classify`."""

    method: str
    balance: str
    cost: CostOption
    threshold: float | str
    positive: object
    folds: int | None
    holdout: float | str | None
    has_test: bool
    fill: str
    bins: BinsOption
    select: int | None
    seed: int
    params: dict[str, Any]

    def __post_init__(self) -> None:
        if (self.folds is not None) + (self.held_share is not None) + self.has_test > 1:
            raise InputError("Choose one of --folds, --holdout and --test.")
        # Reading these checks them.
        _ = self.cuts, self.prices, self.parameters

    @cached_property
    def held_share(self) -> float | None:
        if self.holdout is None or isinstance(self.holdout, bool):
            return 1 / 3 if self.holdout else None
        share: object = self.holdout
        if isinstance(share, str):
            share = _number(share)
        check_number("--holdout", share, 0.001, 0.95)
        return float(share)  # type: ignore[arg-type]

    @cached_property
    def cuts(self) -> dict[str | None, Cuts]:
        """How to bin each named column; the key None holds a bare number of ranges."""
        return {name: _cuts(name, how) for name, how in _pairs(self.bins).items()}

    @cached_property
    def prices(self) -> dict[Any, float]:
        """Costs by class or by pair of classes; the key None holds a bare cost."""
        prices: dict[Any, Any] = {
            name: _number(price) if isinstance(price, str) else price
            for name, price in _pairs(self.cost).items()
        }
        for price in prices.values():
            check_number("--cost", price, 1e-9, 10**9)
        return prices

    @cached_property
    def members(self) -> tuple[str, ...]:
        """The methods that have to be fitted: a vote needs only its members' predictions."""
        if self.method not in ("auto", VOTE):
            return (self.method,)
        everything = tuple(name for name in CLASSIFIERS if name != VOTE)
        return everything if self.method == "auto" else self.voters

    @cached_property
    def voters(self) -> tuple[str, ...]:
        if self.method not in ("auto", VOTE):
            return ()
        own = {k.rpartition(".")[2]: v for k, v in self.params.items() if _is_for_vote(k)}
        names: tuple[str, ...] = make_method(VOTE, CLASSIFIERS, self.seed, own).member_names()
        return names

    @cached_property
    def parameters(self) -> dict[str, dict[str, Any]]:
        """Each member's parameters. A bare name goes to every member that has it."""
        known = {name: parameter_defaults(method_class(name)) for name in self.members}
        own: dict[str, dict[str, Any]] = {name: {} for name in self.members}
        for key, value in self.params.items():
            if self.voters and _is_for_vote(key):
                continue
            owner, _, parameter = key.rpartition(".")
            owners = [
                n for n in own if parameter in known[n] and owner.replace("_", "-") in ("", n)
            ]
            if not owners:
                prefix = "{}." if len(own) > 1 else ""
                names = [prefix.format(name) + each for name in own for each in known[name]]
                raise unknown_name(f"{self.method} parameter", key, names)
            for name in owners:
                own[name][parameter] = value
        return own


def _is_for_vote(key: str) -> bool:
    return key in ("methods", f"{VOTE}.methods")


def _pairs(option: object) -> dict[Any, Any]:
    """Read a dict, a bare value, or texts of the form NAME=VALUE or VALUE."""
    if option is None or isinstance(option, Mapping):
        return dict(option or {})
    items = option if isinstance(option, list | tuple) else [option]
    if not all(isinstance(item, str) for item in items):
        return {None: option}
    parts = (str(item).rpartition("=") for item in items)
    return {name if equals else None: value for name, equals, value in parts}


def _number(text: str) -> float | str:
    """Read 0.25 or 1/4. Other text is returned, for the caller's check to refuse."""
    try:
        return float(Fraction(text.strip()))
    except (ValueError, ZeroDivisionError, OverflowError):
        return text


def _cuts(name: str | None, how: Any) -> Cuts:
    what = "--bins" if name is None else f'--bins for "{name}"'
    if isinstance(how, str):
        is_count = how.strip().isdecimal()
        how = int(how) if is_count else [_number(edge) for edge in how.split(",") if edge.strip()]
    if isinstance(how, Integral) or not isinstance(how, list | tuple):
        check_number(what, how, 2, _MOST_BINS, whole=True)
        return int(how)
    check_number(f"The number of edges in {what}", len(how), 1, _MOST_BINS)
    for edge in how:
        if not isinstance(edge, int | float) or not abs(edge) < float("inf"):
            raise InputError(
                f"{what} takes a number of ranges, or edges such as 10,20; not {edge!r}."
            )
    return tuple(map(float, how))
