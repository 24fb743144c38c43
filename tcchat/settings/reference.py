"""Writes etc/tcchat.env and docs/settings.md: `python -m tcchat.settings.reference`."""

from pathlib import Path

from jinja2 import Environment, PackageLoader

from tcchat.settings.definition import SETTINGS

_FILES = {"etc/tcchat.env": "tcchat.env.txt", "docs/settings.md": "settings.md"}


def render() -> dict[str, str]:
    """Return each file's path in the checkout, and what it should hold."""
    loader = PackageLoader("tcchat.settings", "templates")
    environment = Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    return {
        path: environment.get_template(template).render(settings=SETTINGS)
        for path, template in _FILES.items()
    }


if __name__ == "__main__":
    for path, text in render().items():
        Path(path).write_text(text)
