"""Choose what to join from the references: what a saved plan reads, and what new rules would."""

from collections.abc import Iterator

from sketchfill.engine.data.joins import Joined
from sketchfill.engine.errors import InputError, unknown
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import Source
from sketchfill.engine.plan.plan import Plan, solved
from sketchfill.engine.references.candidates import candidates
from sketchfill.engine.references.joined_table import join_columns
from sketchfill.engine.references.reference import References
from sketchfill.engine.rules.sample import mask
from sketchfill.engine.sampling.profile import TableProfile, with_joined
from sketchfill.engine.settings import Settings
from sketchfill.sketches.discovery import Discovery


def join_references(
    profile: TableProfile,
    references: References,
    settings: Settings,
    saved: Plan | None,
    learn: bool,
    folder: Place | None = None,
) -> TableProfile:
    """The profile with a run's joined columns. They are kept in the folder, or else in memory."""
    source = profile.groups.source
    wanted = [*_saved(saved, source, references)] if saved else []
    if references and learn:
        wanted += _found(profile, references, settings, saved)
    if not wanted:
        return profile
    joined = join_columns(source, profile.columns, references, wanted, folder)
    return with_joined(profile, joined, settings, saved)


def _saved(plan: Plan, source: Source, references: References) -> Iterator[Joined]:
    for name, column in plan.columns.items():
        if column.joined and not (lack := _lack(column.joined, source, references)):
            yield column.joined
        elif column.joined and name in plan.inputs:
            raise InputError(f"The plan reads `{name}`. {lack}")


def _lack(joined: Joined, source: Source, references: References) -> str | None:
    """Why the column cannot be computed, if it cannot."""
    name, matches = joined.join.reference, joined.join.matches
    if name not in references:
        return f"{unknown('reference', name, references)} Give it with --reference {name}=PATH."
    if absent := {match.own for match in matches} - {*source.schema.names}:
        return unknown("column", min(absent), source.schema.names)
    present = references[name].source.schema.names
    if absent := {*joined.columns, *(match.other for match in matches)} - {*present}:
        return f"In the reference {name!r}: {unknown('column', min(absent), present)}"
    return None


def _found(
    profile: TableProfile, references: References, settings: Settings, saved: Plan | None
) -> list[Joined]:
    """The search is run on the sample, with many joined columns, to learn which few are of use."""
    named = {name for text in settings.formulas for name in parse(text).names}
    sought = {*profile.names} - solved(
        rule for rule in (saved.rules if saved else ()) if rule.exact
    )
    if not (sought or named - profile.columns.keys()):
        return []
    offered = candidates(profile.frame, profile.rows, references, sought, named)
    columns, useful = offered.frame.columns, named | {*offered.copies.values()}
    sought = {name for name in sought if not offered.is_perfect_copy(name)}
    if sought and len(columns) > len(profile.columns):
        search = Discovery(settings.retry_limit, searching=settings.proposer in ("auto", "search"))
        sample = mask(offered.frame, settings.seed)
        found = search.discover(sample, sought, settled=columns.keys() - sought)
        useful = useful.union(*(verdict.rule.names for verdict in found.verdicts))
    return [column.joined for name, column in columns.items() if column.joined and name in useful]
