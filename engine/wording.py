"""Keep a table's own text from acting as anything but text."""

import re
import unicodedata

# Control characters, line breaks and changes of writing direction.
UNPRINTABLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def printable(text: str) -> str:
    r"""The text for a terminal, with anything that would move the cursor spelled out.

    >>> printable("a\x1b[2Jb")
    'a\\x1b[2Jb'
    """
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in UNPRINTABLE else c for c in text)


def code_span(text: str) -> str:
    """The text as inline Markdown code, in which no link, image or tag takes effect.

    >>> code_span("a `b`")
    '`` a `b` ``'
    """
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}"
