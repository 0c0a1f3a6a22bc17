"""Recheck a saved plan's rules on a table, and search only for what is new or broken."""

from dataclasses import replace

from sketchfill.engine.progress import advance
from sketchfill.engine.revision import Revision
from sketchfill.engine.rules.sample import Sample
from sketchfill.engine.settings import Settings
from sketchfill.sketches import attempt
from sketchfill.sketches.attempt import Accepted, Derive, Inquiry, Rejected, Rejection, Sketch
from sketchfill.sketches.discovery import discover

SEEKING = "Seeking formulas"
SETTLED = "an earlier search found none"


def recheck(revision: Revision, sample: Sample, settings: Settings) -> Revision:
    """Drop the saved rules that this table breaks. Nothing is sought."""
    replay = settings.model_copy(update={"proposer": "none", "formulas": ()})
    findings = discover(sample, (), replay, known=revision.known)
    return revision.sorted_out(findings.rules, findings.broken).explained({})


def seek(
    revision: Revision, sample: Sample, settings: Settings, derive: Derive = attempt.derive
) -> Revision:
    """Add rules for the columns that the plan leaves open."""
    proposers = proposers_of(settings)
    names, settled = revision.survey.names, revision.settled(proposers)
    wanted, searched = {*names} - settled, list[str]()

    def watched(inquiry: Inquiry, retry_limit: int) -> Accepted | Rejected:
        # Explaining one column can lead to another, which the plan may have settled.
        if inquiry.column in settled:
            return Rejected(replace(inquiry, rejections=(Rejection(Sketch(""), SETTLED),)))
        outcome = derive(inquiry, retry_limit)
        if inquiry.column not in searched:
            searched.append(inquiry.column)
            advance(SEEKING, inquiry.column in wanted, len(wanted))
        return outcome

    advance(SEEKING, 0, len(wanted))
    declined = [rule.formula for rule in revision.saved.holding("rejected")]
    findings = discover(sample, names, settings, revision.known, settled, watched, declined)
    advance(SEEKING, len(wanted - {*searched}), len(wanted))
    reasons = {name: why for name, why in findings.unexplained.items() if name not in settled}
    revision = replace(revision, refused=findings.refused)
    revision = revision.sorted_out(findings.rules, findings.broken)
    return revision.after_search(searched, proposers).explained(reasons)


def proposers_of(settings: Settings) -> tuple[str, ...]:
    """Who would be asked. A column is searched again when someone new would be."""
    return ("search",) if settings.proposer in ("auto", "search") else ()
