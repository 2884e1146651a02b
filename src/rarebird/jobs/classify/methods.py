"""Which classifiers a run has to fit, and the parameters of each."""

from typing import Any

from rarebird.classifiers.c45 import C45Classifier
from rarebird.core.errors import unknown_name
from rarebird.core.method import parameter_defaults
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.model.registry import CLASSIFIERS, make_method, method_class

TREE, VOTE = "c45", "vote"
_VOTE_KEYS = ("methods", f"{VOTE}.methods")


def is_tree(method: str) -> bool:
    """Tell whether a method gives rules of its own, and so needs no companion."""
    return issubclass(method_class(method), C45Classifier)


def voting_methods(options: ClassifyOptions) -> tuple[str, ...]:
    """Return the members of the vote, if there is one."""
    if options.method not in ("auto", VOTE):
        return ()
    own = {k.rpartition(".")[2]: v for k, v in (options.params or {}).items() if k in _VOTE_KEYS}
    names: tuple[str, ...] = make_method(VOTE, CLASSIFIERS, options.seed, own).member_names()
    return names


def parameters_by_method(options: ClassifyOptions) -> dict[str, dict[str, Any]]:
    """Return each method to fit, with its parameters. A bare name goes to all that have it.

    The vote is not among them: it needs only its members' predictions.
    """
    voters = voting_methods(options)
    names = voters or (options.method,)
    if options.method == "auto":
        names = tuple(name for name in CLASSIFIERS if name != VOTE)
    known = {name: parameter_defaults(method_class(name)) for name in names}
    own: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in (options.params or {}).items():
        if voters and key in _VOTE_KEYS:
            continue
        owner, _, parameter = key.rpartition(".")
        owners = [n for n in own if parameter in known[n] and owner.replace("_", "-") in ("", n)]
        if not owners:
            prefix = "{}." if len(own) > 1 else ""
            choices = [prefix.format(name) + each for name in own for each in known[name]]
            raise unknown_name(f"{options.method} parameter", key, choices)
        for name in owners:
            own[name][parameter] = value
    return own
