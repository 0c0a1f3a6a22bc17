"""Add rules to a plan for the columns that it leaves open, and mend those that fail in part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from sketchfill.engine.plan.plan import Effort, solved
from sketchfill.engine.plan.update import PlanUpdate, as_successor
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
MIN_LEAD_SHARE = 0.005

Verify = Callable[[Sequence[Rule]], Sequence[Verdict]]


def seek(
    update: PlanUpdate,
    profile: TableProfile,
    settings: Settings,
    verify: Verify,
    derive: Derive,
    model: Session,
) -> tuple[PlanUpdate, SearchRecord]:
    shapes = tuple(shape for path in settings.catalogue for shape in read_catalogue(path))
    # A column is sought again when someone new would be asked.
    proposers = _searchers(settings, shapes) + model.proposers
    efforts = {
        name: Effort(rows=profile.observed(name), proposers=proposers, sample=profile.sample.digest)
        for name in profile.columns
    }
    settled = update.settled(efforts) | profile.joined.definitions.keys()
    watch = _Watch(derive, model, {*profile.names} - settled, solved(update.plan.rules), [])
    discovery = Discovery(
        retry_limit=settings.retry_limit,
        searching=settings.proposer in ("auto", "search"),
        shapes=shapes,
        consult=model.consult,
        derive=watch,
        declined=frozenset(rule.formula for rule in update.plan.holding("rejected")),
    )

    advance(SEEKING, 0, len(watch.wanted))
    known, lapsed = update.standing, update.plan.holding("lapsed")
    stated, refused = stated_rules(profile, settings, {verdict.rule.formula for verdict in known})
    near = discovery.discover(profile.sample, profile.names, [*stated, *known], settled, lapsed)
    found = [*stated, *near.verdicts]
    found += discover_in_groups(discovery, profile, watch.wanted, [*known, *found], settings.seed)
    found = [v for v in found if profile.frame.ordered or not needs_row_order(v.rule.expression)]
    update = _with_rules(update, [as_successor(verdict.given, lapsed) for verdict in found], verify)

    leads = [v for v in update.standing if _is_lead(v, update, profile, settled)]
    better = [*filter(None, (_improved(discovery, profile, v, settings.seed) for v in leads))]
    update = _with_rules(update, better, verify)
    advance(SEEKING, len(watch.wanted - {*watch.searched}), len(watch.wanted))

    unmended = {
        v.rule.column
        for v in update.standing
        if v.rule.formula in {w.rule.formula for w in leads if not w.given.new}
    }
    made = {name: efforts[name] for name in watch.searched if name not in near.faults}
    update = update.after_search(made, unmended).explained(near.unexplained)
    record = SearchRecord(tuple(watch.searched), refused, near.faults, model.use)
    return update.with_plan(searched=model.owed(update.plan.searched)), record


@dataclass(frozen=True)
class _Watch:
    """Derives as it is told to, and notes which columns were sought."""

    derive: Derive
    model: Session
    wanted: set[str]
    ruled: set[str]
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


def _is_lead(
    verdict: Verdict, update: PlanUpdate, profile: TableProfile, settled: set[str]
) -> bool:
    """Whether a rule fails in a way that no search has had the chance to account for."""
    rule = verdict.rule
    if not len(verdict.examples) or rule.proposer == "user" or rule.column in settled:
        return False
    if verdict.given.new:
        unseen = profile.frame.blocks is not None and not rule.across_rows
        return unseen and any(r.refuses and r.share >= MIN_LEAD_SHARE for r in verdict.failing)
    return bool(verdict.drift) or rule.column in update.plan.searched


def _improved(
    discovery: Discovery, profile: TableProfile, failing: Verdict, seed: int
) -> Rule | None:
    sample = profile.sample
    if profile.frame.blocks is not None and not failing.rule.across_rows:
        sample = mask(profile.groups.scattered(failing.examples), seed)
    better = replace(discovery, consult=None).improve(sample, failing)
    return as_successor(better.given, [failing.rule]) if better else None


def _searchers(settings: Settings, shapes: Sequence[Shape]) -> tuple[str, ...]:
    """How the plan remembers having searched. Other options are worth searching again."""
    if settings.proposer not in ("auto", "search"):
        return ()
    catalogue = [shape.model_dump() for shape in shapes]
    terms = repr((catalogue, sorted(settings.tolerance.items()), settings.retry_limit))
    return (f"search:{sha256(terms.encode()).hexdigest()[:8]}",)
