"""Fill an HTML template so that a table's own text stays text."""

from importlib.resources import files

from jinja2 import DictLoader, Environment, StrictUndefined
from markupsafe import Markup

from sketchfill.engine.io.patches import Method
from sketchfill.engine.wording import amount, counted, printable

MEANINGS = {
    Method.FORMULA: "the true value, by a proven rule",
    Method.APPROXIMATE: "by a rule, within an error bound",
    Method.ESTIMATE: "predicted from other cells",
    Method.UNFILLED: "left empty",
}


def page(package: str, template: str, /, **shown: object) -> str:
    environment = Environment(
        loader=DictLoader({name: _read(__package__, name) for name in ("base.html", "parts.html")}),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"count": "{:,}".format, "counted": counted, "amount": amount}
    environment.filters["name"] = _breakable
    environment.globals["methods"] = {method.value: text for method, text in MEANINGS.items()}
    return environment.from_string(_read(package, template)).render(shown)


def _read(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


def _breakable(name: str) -> Markup:
    """A name that a narrow screen may break after an underscore, rather than inside a word."""
    return Markup("_<wbr>").join(printable(name).split("_"))
