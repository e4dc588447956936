import json
import subprocess
import sys

from tests.browser.driver import ROOT

# In a process of its own, where no other test has used a kernel.
KERNELS = """
import importlib, json, pkgutil
from numba.core.registry import CPUDispatcher
import upslope
from pages.server.compile import compile_kernels

compile_kernels()
compiled = {}
for module in pkgutil.walk_packages(upslope.__path__, "upslope."):
    if not module.name.endswith("__main__"):
        for each in vars(importlib.import_module(module.name)).values():
            if isinstance(each, CPUDispatcher) and each.targetoptions.get("nogil"):
                compiled[f"{each.__module__}.{each.__name__}"] = bool(each.signatures)
print(json.dumps(compiled))
"""


def test_the_background_compiler_reaches_every_kernel():
    ended = subprocess.run([sys.executable, "-c", KERNELS], cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    compiled = json.loads(ended.stdout)
    assert compiled["upslope.trees.bagged.depth_first.grow_trees"]
    assert [name for name in compiled if not compiled[name]] == [], "Use these in pages/server/compile.py."


def test_the_background_compiler_ends_with_the_server():
    endless = "import time; from pages.server import compile; compile.end_with({}); print(); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as server:
        command = [sys.executable, "-u", "-c", endless.format(server.pid)]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as compiler:
            assert compiler.stdout.readline() and compiler.poll() is None
            server.communicate(b"\n")
            assert compiler.wait(60) == 0
