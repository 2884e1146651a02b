"""The jobs as `rarebird.detect` and the rest: each job's own options, plus `report`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from rarebird.reports.run import job_function, run_job


def public_job(name: str) -> Callable[..., Any]:
    """Return the job called `name`, able to write its report too."""

    @wraps(job_function(name))
    def job(*sources: Any, **options: Any) -> Any:
        return run_job(name, *sources, **options)

    return job
