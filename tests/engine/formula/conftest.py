import pyarrow as pa
import pytest

from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.frame import Frame
from sketchfill.engine.profile import profile


@pytest.fixture
def evaluator_of():
    def build(frame):
        table = pa.Table.from_pandas(frame, preserve_index=False)
        return Evaluator(Frame.of(table, profile(table)))

    return build
