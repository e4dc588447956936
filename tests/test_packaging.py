import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    engine = [path.parent.relative_to(ROOT / "engine").parts for path in ROOT.glob("engine/**/__init__.py")]
    pages = [
        ("upslope_app", *path.parent.relative_to(ROOT).parts) for path in ROOT.glob("pages/**/__init__.py")
    ]
    assert set(listed) == {"upslope_app", *map(".".join, engine + pages)}
