import subprocess
import sys

from tests.browser.driver import ROOT

FIRST_SCREEN = """
import ast, pathlib, sys
from pages.server import startup
startup._import_engine()
script = ast.parse(pathlib.Path("pages/explore.py").read_text())
exec("; ".join(ast.unparse(node) for node in script.body if isinstance(node, ast.Import | ast.ImportFrom)))
from pages.server import shared
shared.compute_first_screen()
print([name for name in ("sklearn.metrics", "chardet", "jinja2") if name in sys.modules])
"""


def test_the_first_screen_leaves_slow_imports_for_later():
    ended = subprocess.run([sys.executable, "-c", FIRST_SCREEN], cwd=ROOT, capture_output=True, text=True)
    assert ended.stdout.split() == ["[]"], ended.stderr
