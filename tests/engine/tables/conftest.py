import numpy as np
import pyarrow as pa
import pytest

from sketchfill.engine.patches import Method, Patch
from sketchfill.engine.tables.ledger import Ledger
from sketchfill.engine.tables.overlay import Overlay, fill_types
from sketchfill.engine.tables.place import Place


@pytest.fixture
def overlay_of(tmp_path):
    """An overlay from {column: (rows, values)}, whose patches have been to disk and back."""

    def build(fills, mark=False):
        patches = [
            Patch(name, np.array(rows), Method.FORMULA, "given", pa.array(values))
            for name, (rows, values) in fills.items()
        ]
        ledger = Ledger(Place.of(tmp_path / "ledger"))
        ledger.save("all", patches)
        return Overlay(fill_types(patches), ledger.reader(0), mark)

    return build
