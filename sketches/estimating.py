"""Give a plan its estimators: the saved ones where they still serve, or else new ones."""

from collections.abc import Collection

from sketchfill.engine.estimate.fitting import FailingRegion, fit_estimators
from sketchfill.engine.estimate.orders import may_read_neighbours
from sketchfill.engine.plan.plan import Fitting, solved
from sketchfill.engine.plan.update import PlanUpdate
from sketchfill.engine.rules.chain import Chain
from sketchfill.engine.rules.outcomes import open_holes, refusals, refused_holes
from sketchfill.engine.sampling.profile import TableProfile
from sketchfill.engine.settings import Settings
from sketchfill.engine.settings.estimates import EstimateSettings

# A table with under this share of the rows that the estimators learnt from keeps them.
SMALL_BATCH = 0.5


def with_estimators(
    update: PlanUpdate, profile: TableProfile, settings: Settings, learn: bool = True
) -> PlanUpdate:
    """They are fitted again if their options changed, or a column with holes has none."""
    plan, frame = update.plan, profile.frame
    reused = update
    if not may_read_neighbours(frame, settings):
        reused = update.with_plan(estimators=plan.estimators.row_by_row())
    if not learn and settings.estimate != "never":
        return reused
    # An estimate would only imitate a rule that nobody has approved, or that has just lapsed.
    excluded = solved((*plan.holding("waiting"), *plan.holding("lapsed"))) - solved(plan.rules)
    chain = Chain(frame)
    chain.follow(update.in_force)
    left = {name for name in profile.names if len(open_holes(chain, name)[0])}
    regions = _failing_regions(chain, {*profile.names} - excluded)
    left = left.union(*(region.names for region in regions.values()))
    # A column with no formula may have its holes outside the sample, or in a later table.
    gaps = (left | plan.unexplained.keys() & {*profile.names}) - excluded
    own = settings.model_dump(include={*EstimateSettings.model_fields})
    fitting = Fitting(rows=len(frame), settings=EstimateSettings(**own))
    fitted = {*plan.estimators.order} & plan.columns.keys()
    enough = gaps <= fitted and regions.keys() <= plan.estimators.regions.keys()
    if (
        fitted
        and fitted.isdisjoint(excluded)
        and fitting.settings == plan.fitting.settings
        and (enough or fitting.rows < SMALL_BATCH * plan.fitting.rows)
    ):
        return reused
    names = sorted(gaps | fitted - excluded)
    estimators = fit_estimators(chain.settled(), names, settings, plan.rules, regions, frame)
    return update.with_plan(estimators=estimators, fitting=fitting)


def _failing_regions(chain: Chain, names: Collection[str]) -> dict[str, FailingRegion]:
    """The regions in which a failing rule leaves holes in these columns."""
    regions: dict[str, FailingRegion] = {}
    for name in sorted(names):
        holed = refused_holes(chain, name)
        for rows, reason in refusals(chain, chain.evaluator(), name) if holed else ():
            if reason in holed:
                regions.setdefault(reason, FailingRegion(rows, set())).names.add(name)
    return regions
