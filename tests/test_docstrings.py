import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ("api", "engine", "expectations", "sketches")


def module_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(("sketchfill", *(part for part in parts if part not in ("api", "__init__"))))


SOURCES = [path for folder in FOLDERS for path in sorted((ROOT / folder).rglob("*.py"))]


@pytest.mark.parametrize("name", [module_of(p) for p in SOURCES if ">>> " in p.read_text()])
def test_the_examples_in_docstrings_are_true(name):
    outcome = doctest.testmod(importlib.import_module(name))
    assert outcome.attempted and not outcome.failed
