"""Several replacements in one text, as in "Main Street, No. 5" to "Main St No 5"."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from sketchfill.engine.formula.tree import call
from sketchfill.sketches.search.solvers.text.pieces import (
    CASE_BITS,
    CASES,
    Examples,
    Piece,
    constant_bits,
)

TOKEN = re.compile(r"[^\W\d_]+|[0-9]+|.", re.DOTALL)
# More replacements than this are a lookup, and of so many of the commonest the best is taken.
MAX_REPLACEMENTS, MAX_TRIED = 8, 6
# A replacement costs as much as a column and a delimiter.
REPLACEMENT_BITS = 8
# A text is rewritten only if it shares this much with the target to begin with.
MIN_LIKENESS = 0.4


def rewritten(source: Piece, examples: Examples) -> Iterator[Piece]:
    """The text after each further replacement that brings it nearer to the targets."""
    cased = (examples.piece(call(case, source.expr), source.bits + CASE_BITS) for case in CASES)
    piece = max((source, *cased), key=lambda each: _likeness(each, examples))
    likeness = _likeness(piece, examples)
    for _ in range(MAX_REPLACEMENTS if likeness >= MIN_LIKENESS else 0):
        tried = [
            examples.piece(
                call("replace", piece.expr, old, new),
                piece.bits + REPLACEMENT_BITS + constant_bits(new[1:]),
            )
            for (old, new), count in _differences(piece, examples).most_common(MAX_TRIED)
            # To replace whole cells is to look them up.
            if (count > 1 or not re.search(r"\w", old)) and old not in piece.values
        ]
        piece = max(tried, key=lambda each: _likeness(each, examples), default=piece)
        if likeness >= (likeness := _likeness(piece, examples)):
            return
        yield piece


def _likeness(piece: Piece, examples: Examples) -> float:
    """The share of characters that a text and its target have in common, in any order."""
    pairs = [(a, b) for a, b in zip(piece.values, examples.targets, strict=True) if a]
    return sum(SequenceMatcher(None, a, b).quick_ratio() for a, b in pairs) / max(len(pairs), 1)


def _differences(piece: Piece, examples: Examples) -> Counter[tuple[str, str]]:
    found = Counter[tuple[str, str]]()
    for text, target in zip(piece.values, examples.targets, strict=True):
        old, new = TOKEN.findall(text or ""), TOKEN.findall(target)
        for change, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            gone, come = "".join(old[i:j]), "".join(new[k:m])
            if change in ("replace", "delete"):
                found[gone, come] += 1
                # Signs that the target lacks may be gone from between words that have merged.
                found.update((sign, "") for sign in re.findall(r"[\W_]", gone) if sign not in come)
                if len(gone) == len(come) > 1:
                    found.update(pair for pair in zip(gone, come, strict=True) if len({*pair}) > 1)
    return found
