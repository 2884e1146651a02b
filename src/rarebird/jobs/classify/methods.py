"""Which classifiers a run may fit, and the parameters of each."""

from typing import Any

from rarebird.classifiers.c45 import C45Classifier
from rarebird.core.errors import unknown_name
from rarebird.core.method import parameter_defaults
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.model.registry import CLASSIFIERS, make_method, method_class

VOTE, BLEND = "vote", "blend"
_VOTE_KEYS = ("methods", f"{VOTE}.methods")


def is_tree(method: str) -> bool:
    """Tell whether a method gives rules of its own, and so needs no companion."""
    return issubclass(method_class(method), C45Classifier)


def balance_for(method: str, balance: str) -> str:
    """Return how a method's training rows are rebalanced, given the `balance` option."""
    return balance if balance != "auto" or method_class(method).gains_by_rebalancing else "none"


def voting_methods(options: ClassifyOptions) -> tuple[str, ...]:
    """Return the members of the vote, if there is one. Under auto there is if they are named."""
    own = {k.rpartition(".")[2]: v for k, v in (options.params or {}).items() if k in _VOTE_KEYS}
    if options.method != VOTE and not (options.method == "auto" and own):
        return ()
    names: tuple[str, ...] = make_method(VOTE, CLASSIFIERS, options.seed, own).member_names()
    return names


def requested_methods(options: ClassifyOptions) -> tuple[str, ...]:
    """Return the methods that auto must run, because a parameter would otherwise have no effect."""
    requested = []
    for owners in _owners(options).values():
        if not any(method_class(n).role_in_auto == "member" for n in owners):
            requested += owners
    return tuple(dict.fromkeys(requested))


def parameters_by_method(options: ClassifyOptions) -> dict[str, dict[str, Any]]:
    """Return each method that may be fitted, with its parameters.

    The vote and the blend are not among them: they need only their members' predictions.
    """
    names = _candidates(options)
    if options.method == "auto":
        wanted = (*voting_methods(options), *requested_methods(options))
        names = tuple(n for n in names if n in wanted or method_class(n).role_in_auto)
    own: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, owners in _owners(options).items():
        for name in own.keys() & owners:
            own[name][key.rpartition(".")[2]] = (options.params or {})[key]
    return own


def _candidates(options: ClassifyOptions) -> tuple[str, ...]:
    if options.method == "auto":
        return tuple(name for name in CLASSIFIERS if name != VOTE)
    return voting_methods(options) or (options.method,)


def _owners(options: ClassifyOptions) -> dict[str, list[str]]:
    """Return the methods that each parameter is for. A bare name goes to all that have it."""
    known = {name: parameter_defaults(method_class(name)) for name in _candidates(options)}
    found = {}
    for key in options.params or {}:
        if key in _VOTE_KEYS and voting_methods(options):
            continue
        owner, _, parameter = key.rpartition(".")
        owner = owner.replace("_", "-")
        found[key] = [name for name in known if parameter in known[name] and owner in ("", name)]
        if not found[key]:
            prefix = "{}." if len(known) > 1 else ""
            choices = [prefix.format(name) + each for name in known for each in known[name]]
            raise unknown_name(f"{options.method} parameter", key, choices)
    return found
