"""A relation that is simple as a formula for another column, and can be solved for this one."""

from collections.abc import Iterator

from sketchfill.engine.formula.tree import Formula, names
from sketchfill.sketches.families.cases import cases
from sketchfill.sketches.families.mixed import mixed_forms
from sketchfill.sketches.families.products import products
from sketchfill.sketches.families.shapes import known_shapes
from sketchfill.sketches.families.sums import sums
from sketchfill.sketches.search.study import Study

MOST_SUBJECTS = 3
# A column that no fit comes this close to is in no relation with the others.
CLOSE = 0.25


def turned_round(study: Study) -> Iterator[Formula]:
    if study.name not in study.survey.numbers or study.notes.left > CLOSE:
        return
    near = {*study.related(8), *study.categories, study.name}
    subjects = [name for name in study.notes.closest if name in study.numbers]
    for name in sorted(subjects, key=study.survey.count, reverse=True)[:MOST_SUBJECTS]:
        other = study.about(name).within(near | {*subjects})
        for family in (sums, products, known_shapes, mixed_forms, cases):
            for found in family(other):
                formula = found if isinstance(found, Formula) else Formula(name, found)
                other.notes.near_misses.extend([formula.expr] * (formula.column == name))
                if study.name in names(formula.expr):
                    yield formula
            if family is mixed_forms and other.notes.left > CLOSE / 3:
                break
