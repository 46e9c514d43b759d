"""Self-contained pages, from the templates in `pages/`.

A template extends `base.html`. `parts.html` has the macros `results(table)` and `figures(list)`.
"""

import functools
from typing import Any

import jinja2

from jaxgen.reports.table import printable


def page_text(template: str, **values: Any) -> str:
    """Every value is escaped, and the page may load nothing from anywhere."""
    return _templates().get_template(template).render(**values)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxgen.reports", "pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["printable"] = printable
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates
