"""The form in which the Prefect UI asks about rules.

The UI shows a field's description as one plain paragraph, and only the form's own as Markdown. So
each choice has a few short sentences, and the rest is folded away above the choices.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final, Literal

from prefect.input import RunInput
from pydantic import Field, create_model

from sketchfill.engine.report.markdown import layout_markdown
from sketchfill.engine.review.questions import Question
from sketchfill.engine.wording import code_span, counted, printable

Choice = Literal["accept", "reject", "decide later"]
LATER: Final = "decide later"
ADVICE = (
    "An accepted rule fills every column that it can be solved for, even one whose own rule you "
    "reject. A rejected rule is not proposed again."
)
FOLD = "Details and examples of each rule"


def review_form(asked: Sequence[Question]) -> type[RunInput]:
    """A choice for each rule. One that is left alone goes on waiting."""
    fields: dict[str, Any] = {}
    for number, question in enumerate(asked, 1):
        shown = Field(
            default=LATER,
            # The UI appends "(Optional)", which must not read as a part of the formula.
            title=printable(f"Rule {number}: accept {_subject(question)}?"),
            description=printable(" ".join(_sentences(question))),
            json_schema_extra={"position": number, "rule": question.key},
        )
        fields[f"rule_{number}"] = (Choice, shown)
    details = [block for numbered in enumerate(asked, 1) for block in _details(*numbered)]
    blocks = [
        f"{_heading(asked)} {ADVICE}",
        f"<details><summary>{FOLD}</summary>",
        *details,
        "</details>",
    ]
    form = create_model("Review", __base__=RunInput, **fields)
    return form.with_initial_data(description="\n\n".join(blocks))


def choices(schema: Mapping[str, Any], answers: Mapping[str, Choice]) -> dict[str, Choice]:
    """The choice for each rule of a form, by its question's key."""
    fields = schema.get("properties", {}).items()
    return {field["rule"]: answers.get(name, LATER) for name, field in fields if "rule" in field}


def _heading(asked: Sequence[Question]) -> str:
    """The last rules are out of view, and must not be overlooked."""
    drifted = sum(bool(question.drift) for question in asked)
    waiting = f"**{counted(len(asked), 'rule waits', 'rules wait')} for your verdict.**"
    if not drifted:
        return waiting
    return f"{waiting} {counted(drifted, 'saved rule has', 'saved rules have')} stopped holding."


def _sentences(question: Question) -> Iterator[str]:
    rule = question.summary
    if question.drift:
        yield "It takes the place of a rule that has stopped holding."
    yield from (question.effect, f"{rule.proof}.")
    folded = {
        "the rest of its formula": rule.layout.parts,
        "where it fails": rule.fails_where,
        "the old rule": question.replaces,
    }
    if any(folded.values()):
        yield f"Open the details above for {' and '.join(filter(folded.get, folded))}."
    if rule.withheld:
        yield "The plan file has the formula."


def _details(number: int, question: Question) -> Iterator[str]:
    yield from (f"#### Rule {number}", *layout_markdown(question.summary.layout))
    if question.replaces:
        why = f", which has drifted: {code_span(question.drift)}" if question.drift else ""
        yield f"It replaces {code_span(question.replaces.brief)}{why}"
    yield from (f"It fails where {code_span(where)}" for where in question.summary.fails_where)
    yield "\n".join(f"- {example.words(code_span)}" for example in question.preview.examples)


def _subject(question: Question) -> str:
    rule = question.summary
    return "a rule that reads a private column" if rule.withheld else rule.layout.formula
