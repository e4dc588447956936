"""`python -m benchmarks [NAME ...]` prints Markdown tables. Run it while nothing else does."""

import argparse
import platform
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version

from upslope.kernels.parallel import CORES

QUICK = [
    "trees",
    "curves",
    "svm",
    "proof",
    "advice",
    "verdicts",
    "shapley",
    "reading",
    "export",
    "browser",
    "sign_click",
]
SLOW = [
    "accuracy",
    "review",
    "shapes",
    "smooth",
    "imports",
    "pipelines",
    "portable",
    "stability",
    "scale",
    "ordered",
    "cautions",
    "classroom",
]
LIBRARIES = ["numba", "scikit-learn", "lightgbm", "rehline", "shap", "pandas", "streamlit"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default {QUICK}; also {SLOW}")
names = parser.parse_args().names or QUICK
if unknown := set(names) - {*QUICK, *SLOW}:
    parser.error(f"there is no benchmark {min(unknown)!r}; choose from {QUICK + SLOW}")

if __name__ == "__main__" and len(names) == 1:
    import_module(f"benchmarks.{names[0]}").run()
elif __name__ == "__main__":
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    print(f"{CORES} {platform.machine()} cores, Python {platform.python_version()}, {libraries}", flush=True)
    for name in names:  # Each in a process of its own, so that one peer's idle threads do not slow the next.
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
