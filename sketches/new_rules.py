"""Find rules for the columns that a plan has none for, and better ones for those that fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from sketchfill.engine.plan.drift import as_successor
from sketchfill.engine.plan.failed_searches import columns_to_skip, with_failed_searches
from sketchfill.engine.plan.plan import Effort, solved
from sketchfill.engine.plan.update import PlanUpdate
from sketchfill.engine.progress import advance
from sketchfill.engine.report.summary import SearchRecord
from sketchfill.engine.rules.row_order import needs_row_order
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.sample import mask
from sketchfill.engine.rules.verify import Verdict
from sketchfill.engine.sampling.profile import TableProfile
from sketchfill.engine.settings import Settings
from sketchfill.sketches.attempt import Accepted, AttemptState, Derive, Rejected
from sketchfill.sketches.catalogue import Shape, read_catalogue
from sketchfill.sketches.discovery import Discovery
from sketchfill.sketches.group_discovery import discover_in_groups
from sketchfill.sketches.llm.session import Session
from sketchfill.sketches.stated import stated_rules

SEEKING = "Seeking formulas"
# A new rule's failing region, which its sample lacked, is worth another search from this share of
# a table's rows on.
MIN_FAILING_SHARE = 0.005

Verify = Callable[[Sequence[Rule]], Sequence[Verdict]]


def with_new_rules(
    update: PlanUpdate,
    profile: TableProfile,
    settings: Settings,
    verify: Verify,
    derive: Derive,
    model: Session,
) -> tuple[PlanUpdate, SearchRecord]:
    """Propose rules on samples of the table, and `verify` them on all of it.

    The user's formulas come first, then the search and the model, then rules over whole groups.
    Last, a rule that fails in part is searched again on the rows where it fails.
    """
    shapes = tuple(shape for path in settings.catalogue for shape in read_catalogue(path))
    # A column is sought again when someone new would be asked.
    proposers = _search_identity(settings, shapes) + model.proposers
    efforts = {
        name: Effort(rows=profile.observed(name), proposers=proposers, sample=profile.sample.digest)
        for name in profile.columns
    }
    skipped = columns_to_skip(update, efforts) | profile.joined.definitions.keys()
    tracker = _Tracker(derive, model, {*profile.names} - skipped, solved(update.plan.rules), [])
    discovery = Discovery(
        retry_limit=settings.retry_limit,
        searching=settings.proposer in ("auto", "search"),
        shapes=shapes,
        consult=model.consult,
        derive=tracker,
        declined=tuple(rule.tree for rule in update.plan.holding("rejected")),
    )

    advance(SEEKING, 0, len(tracker.wanted))
    known, lapsed = update.standing, update.plan.holding("lapsed")
    stated, refused = stated_rules(profile, settings, {verdict.rule.formula for verdict in known})
    in_sample = discovery.discover(
        profile.sample, profile.names, [*stated, *known], skipped, lapsed
    )
    found = [*stated, *in_sample.verdicts]
    found += discover_in_groups(discovery, profile, tracker.wanted, [*known, *found], settings.seed)
    found = [v for v in found if profile.frame.ordered or not needs_row_order(v.rule.expression)]
    update = _with_rules(update, [as_successor(verdict.given, lapsed) for verdict in found], verify)

    failing = [v for v in update.standing if _is_worth_improving(v, update, profile, skipped)]
    better = [*filter(None, (_improved(discovery, profile, v, settings.seed) for v in failing))]
    update = _with_rules(update, better, verify)
    advance(SEEKING, len(tracker.wanted - {*tracker.searched}), len(tracker.wanted))

    still_failing = {
        v.rule.column
        for v in update.standing
        if v.rule.formula in {w.rule.formula for w in failing if not w.given.new}
    }
    made = {name: efforts[name] for name in tracker.searched if name not in in_sample.faults}
    update = with_failed_searches(update, made, still_failing).explained(in_sample.unexplained)
    record = SearchRecord(tuple(tracker.searched), refused, in_sample.faults, model.use)
    return update.with_plan(searched=model.without_unasked(update.plan.searched)), record


@dataclass(frozen=True)
class _Tracker:
    """Wraps `derive`, to list the columns that were searched and to report progress."""

    derive: Derive
    model: Session
    wanted: set[str]
    ruled: set[str]
    """The columns that have a rule already."""
    searched: list[str]

    def __call__(self, state: AttemptState, retry_limit: int) -> Accepted | Rejected:
        if state.column not in self.ruled:
            # A wrong key should not have to wait for the search.
            self.model.prepare(state.column)
        outcome = self.model.derive(self.derive, state, retry_limit)
        if state.column not in self.searched:
            self.searched.append(state.column)
            advance(SEEKING, state.column in self.wanted, len(self.wanted))
        return outcome


def _with_rules(update: PlanUpdate, new: Sequence[Rule], verify: Verify) -> PlanUpdate:
    """The plan once these rules, and its own, have been verified on the whole table."""
    if not new:
        return update
    rules = {rule.formula: rule for rule in (*(verdict.given for verdict in update.verdicts), *new)}
    return update.with_verdicts(verify(list(rules.values())))


def _is_worth_improving(
    verdict: Verdict, update: PlanUpdate, profile: TableProfile, skipped: set[str]
) -> bool:
    """Whether a rule fails in a way that no search has had the chance to account for."""
    rule = verdict.rule
    if not len(verdict.examples) or rule.proposer == "user" or rule.column in skipped:
        return False
    if verdict.given.new:
        unseen = profile.frame.blocks is not None and not rule.across_rows
        return unseen and any(r.refuses and r.share >= MIN_FAILING_SHARE for r in verdict.failing)
    return bool(verdict.drift) or rule.column in update.plan.searched


def _improved(
    discovery: Discovery, profile: TableProfile, failing: Verdict, seed: int
) -> Rule | None:
    sample = profile.sample
    if profile.frame.blocks is not None and not failing.rule.across_rows:
        sample = mask(profile.groups.scattered(failing.examples), seed)
    better = replace(discovery, consult=None).improve(sample, failing)
    return as_successor(better.given, [failing.rule]) if better else None


def _search_identity(settings: Settings, shapes: Sequence[Shape]) -> tuple[str, ...]:
    """A name for the search with these options. With other options, a failed one is repeated."""
    if settings.proposer not in ("auto", "search"):
        return ()
    catalogue = [shape.model_dump() for shape in shapes]
    terms = repr((catalogue, sorted(settings.tolerance.items()), settings.retry_limit))
    return (f"search:{sha256(terms.encode()).hexdigest()[:8]}",)
