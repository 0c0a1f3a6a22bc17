"""The dictionary behind a frame's text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats, Texts


class Vocabulary:
    """Numbers each distinct text, so that text can be compared and grouped as fast as numbers.

    All text columns of a frame, and all text that formulas compute on it, share one vocabulary.
    Two codes are therefore equal exactly when their texts are.

    >>> vocabulary = Vocabulary()
    >>> codes = vocabulary.encode(np.array(["tea", None, "jam", "tea"], dtype=object))
    >>> codes.tolist(), vocabulary.decode(codes).tolist()
    ([0.0, nan, 1.0, 0.0], ['tea', None, 'jam', 'tea'])
    """

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}
        self._texts: list[str] = []

    def code(self, text: str) -> float:
        if (code := self._codes.setdefault(text, len(self._texts))) == len(self._texts):
            self._texts.append(text)
        return float(code)

    def text(self, code: float) -> str:
        return self._texts[int(code)]

    def codes(self, distinct: Sequence[str]) -> Floats:
        """The code of each of these texts, and then NaN, which is what the place -1 stands for."""
        new = [text for text in distinct if text not in self._codes]
        self._codes.update(
            zip(new, range(len(self._texts), len(self._texts) + len(new)), strict=True)
        )
        self._texts += new
        return np.append(np.fromiter(map(self._codes.__getitem__, distinct), float), np.nan)

    def encode(self, texts: Texts) -> Floats:
        places, distinct = pd.factorize(np.atleast_1d(texts))
        return np.asarray(self.codes(distinct.tolist())[places])

    def decode(self, codes: Floats) -> Texts:
        places, distinct = pd.factorize(np.atleast_1d(codes))
        texts = map(self._texts.__getitem__, distinct.astype(np.int64).tolist())
        return np.asarray(np.array([*texts, None], object)[places])

    def digests(self, codes: Floats) -> Floats:
        """A number for each text that is the same in every frame, for sorting and sampling."""
        places, distinct = pd.factorize(codes)
        hashes = pd.util.hash_array(self.decode(distinct), categorize=False)
        # A float holds the top 53 of the 64 bits.
        return np.asarray(np.append(hashes >> 11, np.nan)[places])
