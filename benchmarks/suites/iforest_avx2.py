"""The large forest inputs again, in a process whose kernels may use nothing newer than AVX2."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.suites.iforest import compare, large_inputs


def run(bench):
    if "x86" not in os.uname().machine:
        return
    env = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    data = [str(bench.data)] if bench.data else []
    subprocess.run([sys.executable, "-m", __name__, *data], env=env, check=True)


if __name__ == "__main__":
    limited = Bench(Path(sys.argv[1]) if sys.argv[1:] else None, Path())
    compare(limited, "Forest, large, AVX2", large_inputs(limited))
    limited.summarise()
