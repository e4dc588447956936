import subprocess
import sys

from tests.browser.driver import ROOT

FIRST_SCREEN = """
import sys
from pages.server import startup
startup._import_engine()
from pages.explore_parts import chart, scores, views
from pages.server import warm_up
warm_up.compute_first_screen()
print([name for name in ("scipy.stats", "sklearn.metrics", "chardet", "jinja2") if name in sys.modules])

from sklearn.utils.fixes import _mode
print(_mode([1, 2, 2]).mode)
"""


def test_the_first_screen_leaves_slow_imports_for_later_and_they_still_work():
    ended = subprocess.run([sys.executable, "-c", FIRST_SCREEN], cwd=ROOT, capture_output=True, text=True)
    assert ended.stdout.split() == ["[]", "[2]"], ended.stderr
