"""Time rarebird beside its peers: `python -m benchmarks [SUITE ...] [--data DIR]`."""

import argparse
import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import Bench


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(known)}; default all")
    parser.add_argument(
        "--data", type=Path, help="a folder of real sets; else inputs are generated"
    )
    options = parser.parse_args()
    for name in options.suites or known:
        print(f"\n### {name}\n\n| Feature | Input | rarebird | Peer or baseline | Ratio |")
        print("| --- | --- | --- | --- | --- |")
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(options.data, Path(scratch))
            import_module(f"benchmarks.suites.{name}").run(bench)
            bench.summarise()


if __name__ == "__main__":
    main()
