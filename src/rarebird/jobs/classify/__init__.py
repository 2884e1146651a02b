"""Learn a label, and measure honestly how well it can be predicted."""

from collections.abc import Mapping
from typing import Any, Unpack

from rarebird.compute.blas import one_blas_thread
from rarebird.core.executor import LOCAL, Executor
from rarebird.core.files import PathLike, check_outputs
from rarebird.core.options import ReadOptions
from rarebird.core.progress import Progress, silent
from rarebird.jobs.classify.groups import Generalise, mapping_paths, read_groups
from rarebird.jobs.classify.options import BinsOption, CostOption, Options
from rarebird.jobs.classify.problem import read_data
from rarebird.jobs.classify.result import ClassifyResult
from rarebird.jobs.classify.solve import solve
from rarebird.model.file import write_model
from rarebird.tables.read import Source
from rarebird.tables.write import check_format, write_table

__all__ = ["ClassifyResult", "classify"]


def classify(
    source: Source,
    *,
    target: str,
    method: str = "auto",
    balance: str = "auto",
    cost: CostOption = None,
    threshold: float | str = "auto",
    positive: object = None,
    folds: int | None = None,
    holdout: float | str | None = None,
    test: Source = None,
    fill: str = "auto",
    bins: BinsOption = None,
    generalise: Generalise = None,
    select: int | None = None,
    seed: int = 0,
    params: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    save: PathLike | None = None,
    progress: Progress = silent,
    executor: Executor = LOCAL,
    **reading: Unpack[ReadOptions],
) -> ClassifyResult:
    """Learn the column `target` from the others. See docs/classify.md.

    Parameters
    ----------
    method : "auto" compares all the methods on the same folds, and keeps the best.
    balance : "auto", "none", "weights", "over", "under" or "smote".
    cost : what missing the rare class costs beside a false alarm's 1; or a dict from a class, or
        from an (actual, predicted) pair, to the cost of that error.
    threshold : "auto" tunes it where a class is rare, "tune" always, "none" never; or a number.
    positive : the class of most interest; by default the rarest.
    folds, holdout, test : at most one way to evaluate. `holdout=True` holds out a third.
    fill : "auto" (filled, and marked as blank), "commonest" or "likely", for the network and
        the SVM; the other methods take blanks as they are.
    bins : a number of ranges for a continuous target, or else for every column of numbers; or a
        dict from a column to its number of ranges or to a list of edges.
    generalise : a two-column table (street, city) whose first header names the column to replace,
        a list of those, or a dict from a column to such a table or to a dict.
    select : keep only this many columns, those with the highest gain ratio.
    params : the method's parameters. With several methods, "forest.min_leaf" names one's own.
    """
    options = Options(
        method=method,
        balance=balance,
        cost=cost,
        threshold=threshold,
        positive=positive,
        folds=folds,
        holdout=holdout,
        has_test=test is not None,
        fill=fill,
        bins=bins,
        select=select,
        seed=seed,
        params=dict(params or {}),
    )
    check_format(out)
    check_outputs([out, save], [source, test, *mapping_paths(generalise)])
    progress("Reading the table", 0)
    problem = read_data(source, target, test, read_groups(generalise), options, reading)
    check_format(out, problem.shown.rows.height)
    # Methods run side by side, and BLAS's sums would otherwise depend on the number of cores.
    with one_blas_thread():
        result = solve(problem, options, executor, progress)
    if out is not None:
        progress("Writing the rows", 0)
        result.notes.extend(write_table(result.rows, out))
    if save is not None:
        result.notes.extend(write_model(result.model, save))
    return result
