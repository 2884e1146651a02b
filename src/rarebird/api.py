"""The jobs as Python functions, whose keywords are the fields of their options' classes."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, cast

from rarebird.core.errors import unknown_name
from rarebird.core.files import PathLike
from rarebird.core.options import declared, keywords_of
from rarebird.jobs.apply.options import ApplyOptions
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.detect.options import DetectOptions
from rarebird.jobs.export.options import ExportOptions
from rarebird.jobs.forecast.options import ForecastOptions
from rarebird.jobs.inspect.options import InspectOptions
from rarebird.jobs.options import JobOptions, Returned_co
from rarebird.jobs.sweep.options import SweepOptions
from rarebird.runner import run_job

if TYPE_CHECKING:
    from rarebird.model.base import Model

P = ParamSpec("P")
Returned = TypeVar("Returned")

_MORE = "more_sources"


class TableJob(Protocol[P, Returned_co]):
    def __call__(self, source: Any, *args: P.args, **options: P.kwargs) -> Returned_co: ...


class ModelJob(Protocol[P, Returned_co]):
    def __call__(
        self, model: "Model | PathLike", *args: P.args, **options: P.kwargs
    ) -> Returned_co: ...


class ScoringJob(Protocol[P, Returned_co]):
    def __call__(
        self, model: "Model | PathLike", source: Any, *args: P.args, **options: P.kwargs
    ) -> Returned_co: ...


def _function(constructor: object) -> Any:
    """Return a function that takes a job's arguments and then its options, and runs it."""
    kind = cast(type[JobOptions[Any]], constructor)
    leading = [Parameter(each.name, Parameter.POSITIONAL_OR_KEYWORD) for each in kind.arguments]
    if len(leading) > 1:
        leading.append(Parameter(_MORE, Parameter.VAR_POSITIONAL))
    shape = Signature([*leading, *keywords_of(kind)])

    def job(*args: Any, **given: Any) -> Any:
        for name in given.keys() - shape.parameters.keys():
            raise unknown_name("option named", name, shape.parameters)
        bound = shape.bind(*args, **given).arguments
        arguments = [*(bound.pop(each.name) for each in kind.arguments), *bound.pop(_MORE, ())]
        return run_job(kind(**bound), *arguments)

    lines = [f"{each.name} : {each.help}" for each in kind.arguments]
    lines += [f"{name} : {each.description}" for name, each in declared(kind).items()]
    job.__doc__ = "\n".join([f"{kind.__doc__}\n\nParameters\n----------", *lines])
    job.__name__ = job.__qualname__ = kind.job
    vars(job)["__signature__"] = shape
    return job


def _on_table(kind: Callable[P, JobOptions[Returned]]) -> TableJob[P, Returned]:
    return cast(TableJob[P, Returned], _function(kind))


def _on_model(kind: Callable[P, JobOptions[Returned]]) -> ModelJob[P, Returned]:
    return cast(ModelJob[P, Returned], _function(kind))


def _on_both(kind: Callable[P, JobOptions[Returned]]) -> ScoringJob[P, Returned]:
    return cast(ScoringJob[P, Returned], _function(kind))


inspect = _on_table(InspectOptions)
detect = _on_table(DetectOptions)
sweep = _on_table(SweepOptions)
classify = _on_table(ClassifyOptions)
forecast = _on_table(ForecastOptions)
apply = _on_both(ApplyOptions)
export = _on_model(ExportOptions)
