"""Rewrite `core/kernel_plans.json`: `python -m tests.core.record_plans`."""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pkgutil import resolve_name

from numba import types
from numba.core.targetconfig import ConfigStack

import rarebird as rb
from rarebird.core.kernel_cache import KernelCache
from rarebird.core.kernel_plans import PLANS, kernel_name
from rarebird.core.kernel_worker import parse_type
from tests.support import ROOT

EXAMPLES = ROOT / "examples"
JOBS = {
    "detect auto": partial(rb.detect, EXAMPLES / "orders.csv"),
    "detect iforest": partial(rb.detect, EXAMPLES / "orders.csv", method="iforest"),
    "classify auto": partial(rb.classify, EXAMPLES / "students.csv", target="outcome"),
    "forecast auto": partial(rb.forecast, EXAMPLES / "outbreak/cases.csv"),
}


def written(kind):
    if isinstance(kind, types.BaseTuple):
        named = getattr(kind, "instance_class", None)
        return [named and kernel_name(named), *map(written, kind)]
    if isinstance(kind, types.Array):
        return f"{written(kind.dtype)} {kind.ndim} {kind.layout}" + " readonly" * (not kind.mutable)
    if isinstance(kind, types.Record):
        return ",".join(f"{name}={member}" for name, member in kind.members)
    return "boolean" if kind == types.boolean else str(kind)


def record(job):
    """Return the kernels that Python calls in a job. It needs a process that has called none."""
    plan, load = {}, KernelCache.load_overload

    def load_and_note(cache, signature, context):
        if ConfigStack.top_or_none() is None:
            noted = list(map(written, signature))
            assert tuple(map(parse_type, noted)) == signature, signature
            plan.setdefault(kernel_name(cache._py_func), noted)
        return load(cache, signature, context)

    KernelCache.load_overload = load_and_note
    JOBS[job]()
    return {name: plan[name] for name in sorted(plan, key=code_size, reverse=True)}


def code_size(name):
    compiled, *_ = resolve_name(name).overloads.values()
    return len(compiled.library._get_module_for_linking().as_bitcode())


if __name__ == "__main__":
    # A job would also compile what last time's plan lists.
    PLANS.write_text("{}")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        plans = dict(zip(JOBS, pool.map(record, JOBS), strict=True))
    lines = {
        job: ",\n".join(
            f"    {json.dumps(name)}: {json.dumps(each)}" for name, each in plan.items()
        )
        for job, plan in plans.items()
    }
    PLANS.write_text(
        "{\n" + ",\n".join(f'  "{job}": {{\n{lines[job]}\n  }}' for job in lines) + "\n}\n"
    )
