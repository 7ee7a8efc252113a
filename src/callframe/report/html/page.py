"""Fill a template and inline its styles, scripts and data, to make one page that works offline."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def render_page(
    template: str,
    *,
    title: str,
    data: object = None,
    styles: Sequence[str] = (),
    scripts: Sequence[str] = (),
    **context: object,
) -> str:
    """Render `template`, which extends base.html. All three kinds of file are named within templates/.

    Scripts find `data` in the constant `DATA`. It is users' text: they must put it in the page through
    `element()` or `textContent`, never `innerHTML`.
    """
    environment = Environment(
        loader=PackageLoader("callframe.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(
        title=title,
        data=data,
        styles=[_asset(name) for name in ("base.css", *styles)],
        scripts=[_asset(name) for name in ("base.js", *scripts)],
        **context,
    )


def _asset(name: str) -> Markup:
    return Markup(files("callframe.report").joinpath("templates", name).read_text(encoding="utf-8"))
