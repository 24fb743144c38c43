"""Serving a page and its files."""

from collections.abc import Mapping

from werkzeug.http import parse_etags

from tcchat.page.files import File, content_policy, load_assets, render_page
from tcchat.refusal import NotFound
from tcchat.web.reply import NO_SNIFF, Reply, compressed, header, headers
from tcchat.web.request import Request


class WebPage:
    def __init__(self, package: str, rules: Mapping[str, object]) -> None:
        """`package` holds its index.html and static/."""
        self._assets = load_assets(package)
        self._html = render_page(package, self._assets, rules)
        self._guards = NO_SNIFF + headers(
            {
                "Content-Security-Policy": content_policy(self._assets),
                "Referrer-Policy": "no-referrer",
            }
        )

    def html(self, request: Request, caching: bytes) -> Reply:
        return self._serve(request, self._html, caching)

    def asset(self, request: Request, name: str, caching: bytes) -> Reply:
        if name not in self._assets:
            raise NotFound("the page has no such file. Open /humans.")
        return self._serve(request, self._assets[name], caching)

    def _serve(self, request: Request, file: File, caching: bytes) -> Reply:
        # The tag is weak, because it stands for both the plain bytes and the gzipped ones.
        about = caching + header("ETag", f'W/"{file.version}"')
        if parse_etags(request.header(b"if-none-match")).contains_weak(file.version):
            return Reply(b"", about + header("Vary", "Accept-Encoding"), 304)
        about += self._guards + header("Content-Type", file.media_type)
        return compressed(request, Reply(file.body, about))
