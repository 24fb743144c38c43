"""A page's files, and the policy that lets a browser run those scripts and no others."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from functools import cached_property
from graphlib import TopologicalSorter
from importlib import resources
from pathlib import PurePath

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

_IMPORT = re.compile(r'from "\./([\w.]+)";')
_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


class File:
    def __init__(self, name: str, body: bytes) -> None:
        self.name = name
        self.body = body
        self.media_type = _MEDIA_TYPES[PurePath(name).suffix]

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self.body).hexdigest()[:16]

    @property
    def integrity(self) -> str:
        return _integrity(self.body)

    @property
    def path(self) -> str:
        """The path is relative to the page, so that it works behind a proxy that adds a prefix."""
        return f"./humans/{self.name}"

    @property
    def url(self) -> str:
        """The URL names the version, so that no cache pairs a new page with an old script."""
        return f"{self.path}?v={self.version}"


def load_assets(package: str) -> dict[str, File]:
    """Load the shared files and those of one page. They are served side by side."""
    return {
        entry.name: File(entry.name, entry.read_bytes())
        for each in (__package__, package)
        for entry in sorted(resources.files(each).joinpath("static").iterdir(), key=str)
        if PurePath(entry.name).suffix in _MEDIA_TYPES
    }


def render_page(package: str, assets: Mapping[str, File], rules: Mapping[str, object]) -> File:
    """The scripts find `rules` among the root element's data."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(each, "") for each in (package, __package__)]),
        autoescape=True,
        trim_blocks=True,
        undefined=StrictUndefined,
    )
    html = templates.get_template("index.html").render(
        assets=assets, scripts=_scripts(assets), import_map=_import_map(assets), rules=rules
    )
    return File("index.html", html.encode())


def content_policy(assets: Mapping[str, File]) -> str:
    # Hashes are used rather than 'self', since this origin also serves what callers have written.
    hashes = [_integrity(_import_map(assets).encode())]
    hashes += [script.integrity for script in _scripts(assets)]
    directives = {
        "default-src": "'none'",
        "script-src": " ".join(f"'{each}'" for each in hashes),
        "style-src": "'self'",
        "img-src": "'self'",
        "connect-src": "'self'",
        "base-uri": "'none'",
        "form-action": "'none'",
        "frame-ancestors": "'none'",
        "require-trusted-types-for": "'script'",
        "trusted-types": "'none'",
    }
    return "; ".join(f"{name} {value}" for name, value in directives.items())


def _scripts(assets: Mapping[str, File]) -> list[File]:
    """Put each script after its imports, so that a tag has fetched those before any `import`."""
    imports = {
        name: _IMPORT.findall(file.body.decode())
        for name, file in assets.items()
        if name.endswith(".js")
    }
    return [assets[name] for name in TopologicalSorter(imports).static_order()]


def _import_map(assets: Mapping[str, File]) -> str:
    """Give each `import` the version and the hash that a script tag would carry."""
    scripts = _scripts(assets)
    return json.dumps(
        {
            "imports": {script.path: script.url for script in scripts},
            "integrity": {script.url: script.integrity for script in scripts},
        }
    )


def _integrity(body: bytes) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(body).digest()).decode()
