"""Numbers and dates that were typed in other digits than ASCII's, such as full-width ones."""

import re
from unicodedata import decimal, normalize

import pyarrow as pa
import pyarrow.compute as pc

# For Python's `re`, and for Arrow.
OTHER_DIGIT, ARROW_OTHER_DIGIT = re.compile(r"(?![0-9])\d"), r"[^\P{Nd}0-9]"
ARABIC_MARKS = str.maketrans("\N{ARABIC DECIMAL SEPARATOR}\N{ARABIC THOUSANDS SEPARATOR}", ".,")


def in_ascii(text: str) -> str:
    r"""A text that has such digits, with ASCII's digits and signs in their place.

    >>> in_ascii("\uff0d\uff15\uff11\uff0e\uff17"), in_ascii("\u0663\u066b\u0665"), in_ascii("m²")
    ('-51.7', '3.5', 'm²')
    """
    if not OTHER_DIGIT.search(text):
        return text
    # Not the whole text is normalized, which would make 52 of a 5 with a footnote's mark.
    narrow = re.sub("[\uff01-\uffee]", lambda wide: normalize("NFKC", wide[0]), text)
    return OTHER_DIGIT.sub(lambda digit: str(decimal(digit[0])), narrow).translate(ARABIC_MARKS)


def all_in_ascii(texts: pa.Array) -> pa.Array:
    if not pc.string_is_ascii(texts).false_count:
        return texts
    other = pc.match_substring_regex(texts, ARROW_OTHER_DIGIT).fill_null(False)
    converted = [in_ascii(text) for text in texts.filter(other).to_pylist()]
    return pc.replace_with_mask(texts, other, pa.array(converted, texts.type))
