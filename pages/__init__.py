"""The dashboard: one script a page, and the modules that they share."""

import sys
from pathlib import Path

# A clone runs on its own library, whether or not one is installed.
if (_engine := Path(__file__).parents[1] / "engine").is_dir():
    sys.path.insert(0, str(_engine))
