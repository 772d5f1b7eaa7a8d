"""Rendering of the HTML reports. Values are escaped, so class and file names stay text."""

import base64
from pathlib import Path
from typing import Any

import jinja2


def render_template(name: str, **values: Any) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {
        "base64": lambda content: base64.b64encode(content).decode(),
        "percent": lambda value: "-" if value is None else f"{100 * value:.1f}",
    }
    return environment.get_template(name).render(values)
