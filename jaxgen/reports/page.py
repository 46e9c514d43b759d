"""Self-contained pages, from the templates in `pages/`.

A template extends `base.html`. `parts.html` has the macros `results(table)` and `charts(list)`.
"""

import functools
from pathlib import Path
from typing import Any

import jinja2

from jaxgen.data.output import open_output
from jaxgen.reports.table import printable


def write_page(template: str, path: str | Path | None, **values: Any) -> None:
    """Every value is escaped, and the page may load nothing from anywhere."""
    page = _templates().get_template(template).render(**values)
    with open_output(path) as out:
        out.write(page)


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
