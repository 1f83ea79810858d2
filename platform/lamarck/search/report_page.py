"""The report as one HTML file, which loads nothing and runs nothing."""

from importlib.resources import files

from lamarck.search.report import Report
from lamarck.search.wording import money


def report_page(report: Report) -> str:
    from jinja2 import Environment, StrictUndefined  # Few commands need it, and all would wait.

    templates = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters |= {"money": money, "percent": "{:.0%}".format}
    source = (files("lamarck.search") / "report.html").read_text(encoding="utf-8")
    return templates.from_string(source).render(report=report)
