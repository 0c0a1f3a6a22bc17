"""Review on a terminal."""

import sys
from collections.abc import Iterator, Sequence

from rich.progress import Progress

from sketchfill.cli.display import layout_lines
from sketchfill.engine.review.questions import Question, Verdicts
from sketchfill.engine.wording import printable

ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "l": None, "later": None}


def ask(questions: Sequence[Question], bars: Progress) -> Verdicts:
    """Ask about each rule. With nobody there to answer, they go on waiting."""
    if not sys.stdin or not sys.stdin.isatty():
        return {}
    bars.stop()
    verdicts = {}
    for number, question in enumerate(questions, 1):
        lines = map(printable, _lines(question))
        print(f"Rule {number} of {len(questions)}", *lines, sep="\n  ", file=sys.stderr)
        if (verdict := _answer()) is not None:
            verdicts[question.key] = verdict
    bars.start()
    return verdicts


def _lines(question: Question) -> Iterator[str]:
    yield from layout_lines(question.summary.layout)
    if question.replaces:
        why = f", which has drifted: {question.drift}" if question.drift else ""
        yield f"It replaces {question.replaces.brief}{why}"
    yield f"{question.summary.proof}."
    yield from (f"It fails where {where}." for where in question.summary.fails_where)
    yield question.effect
    yield from (f"  {example.words()}" for example in question.preview.examples)


def _answer() -> bool | None:
    while True:
        print("Accept it? [y]es, [n]o, [l]ater: ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line or line.strip().lower() in ANSWERS:
            print(file=sys.stderr)
            return ANSWERS.get(line.strip().lower())
