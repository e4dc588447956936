import subprocess
import sys

# In a process of its own, where no other test has used a kernel.
SAME_KERNELS = """
import numpy as np
from upslope import BoostedRegressor, ice
from upslope.explain.compiling import _compile_explanations
from upslope.trees.exact.curve_kernel import sum_regions
from upslope.trees.prediction import _add_trees

_compile_explanations()
before = [len(kernel.signatures) for kernel in (sum_regions, _add_trees)]
X = np.random.default_rng(0).normal(size=(200, 3))
model = BoostedRegressor(n_estimators=3).fit(X, X[:, 0])
ice(model, X, 0), model.predict(X)
print(before, [len(kernel.signatures) for kernel in (sum_regions, _add_trees)])
"""
NOTICE = """
from numba import njit
from upslope.explain import compiling

compiling.CORES = 1
with compiling.first_run("Not needed"):
    pass
with compiling.first_run("Compiling"):
    njit(lambda: 1)(), njit(lambda: 2)()
"""


def run(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)


def test_the_second_process_compiles_the_very_kernels_that_a_boosted_model_uses():
    assert run(SAME_KERNELS).stdout.strip() == "[1, 1] [1, 1]"


def test_the_notice_is_printed_once_and_only_if_something_is_compiled():
    assert run(NOTICE).stderr.splitlines() == ["Compiling"]
