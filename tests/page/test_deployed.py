"""The pages behind HTTPS and a path prefix, and on a cluster."""

import re
import subprocess

import pytest_twisted
from playwright.sync_api import expect

from tests.cluster.conftest import broker, options, start_nats  # noqa: F401 - fixtures
from tests.cluster.support import free_ports
from tests.cluster.test_tokens import start_two
from tests.operating.test_nginx import TEMP_PATHS
from tests.page.browser import answer_next_question, attach, in_browser, press, search, send, texts
from tests.page.test_team import counts, totals
from tests.support.client import until
from tests.support.process import program

# The map keeps the rest of the URL as it was sent, which a path in proxy_pass would not.
NGINX = """daemon off; master_process off; pid pid; events {{}}
http {{
    access_log off; {temp_paths}
    map $request_uri $rest {{ ~^/team/[a-z]+(/.*) $1; }}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        proxy_http_version 1.1;
        proxy_set_header Host $http_host;
        proxy_set_header X-Forwarded-Proto $scheme;
        location /team/chat/ {{ proxy_pass {chat}$rest; }}
        location /team/feed/ {{ proxy_pass {feed}$rest; }}
    }}
}}"""
CERTIFICATE = (
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "
    "-subj /CN=127.0.0.1"
)


@pytest_twisted.async_yield_fixture()
async def prefix(site, tmp_path):
    """The URL under which nginx serves the site's chat and feed."""
    nginx, server, [port] = program("nginx"), site.server, free_ports(1)
    url = f"https://127.0.0.1:{port}/team"
    await server.restart(feed_listen=0, public_url=f"{url}/chat", feed_public_url=f"{url}/feed")
    openssl = [program("openssl"), *CERTIFICATE.split()]
    subprocess.run(openssl, cwd=tmp_path, check=True, capture_output=True)
    temp_paths = "".join(f"{each}_temp_path {tmp_path};" for each in TEMP_PATHS)
    (tmp_path / "nginx.conf").write_text(
        NGINX.format(temp_paths=temp_paths, port=port, chat=server.url, feed=server.feed.url)
    )
    process = subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    try:
        await until((tmp_path / "pid").exists)
        yield url
    finally:
        process.kill()
        process.wait()


@in_browser
def test_both_pages_work_behind_https_and_a_path_prefix(site, prefix):
    ada = site.member("ada")
    for start in range(0, 64, 16):
        site.say("work", "a job", to=",".join(f"q{n}" for n in range(start, start + 16)))
    site.say("work", "deploy?", to="ada", confirm=True)
    tab = site.open("#inbox", base=f"{prefix}/chat/t/{ada.secret}", ignore_https_errors=True)
    assert tab.url == f"{prefix}/chat/humans#inbox"
    tab.reload()
    press(tab, "Approve")
    send(tab, "go")
    expect(tab.locator("#thread .outcome .text")).to_have_text("go")

    press(tab, "Close thread")
    tab.get_by_role("switch").check()
    attach(tab, "big.log", b"line\n" * 40_000 + b"the needle\n")
    send(tab, "see a//b/../c?")
    expect(texts(tab).last).to_have_text("see a//b/../c?")
    press(tab, "Show all")
    expect(tab.locator("#messages pre")).to_contain_text("the needle")
    tab.locator("#everywhere-link").click()
    expect(tab.locator("#query-all")).to_be_focused()
    search(tab, "needle")
    expect(tab.locator("#hits mark")).to_be_visible()
    tab.locator("#agents-link").click()
    press(tab, "Later tasks")
    expect(tab.locator("#tasks li")).to_have_count(14)

    with tab.context.expect_page() as opened:
        tab.get_by_role("link", name="Feed").click()
    feed = opened.value
    expect(feed.locator("#show-account")).to_have_text("ada")
    site.open("#topic/tea", feed, f"{prefix}/feed")
    send(feed, "an oolong")
    expect(texts(feed)).to_have_text(["an oolong"])
    inside = re.compile(f"{re.escape(prefix)}/(chat|feed)/")
    assert not [each.url for each in site.requests if not inside.match(each.url)]


@pytest_twisted.async_fixture()
async def nodes(spawn, options):  # noqa: F811
    return [node.chat for node in await start_two(spawn, options, options)]


@in_browser
def test_the_team_view_at_one_node_shows_and_steers_the_work_at_another(site, nodes):
    here, site.client = nodes
    site.say("work", "build it", to="builds")
    site.say("work", "ship it?", to="human", confirm=True, needs="1")
    site.get("/inbox/builds/take/w1")
    site.get("/locks/shop/take/w1?path=src/")
    tab = site.open("#agents", base=here.url)
    expect(totals(tab)).to_have_text(counts(waiting=1, held=1))
    expect(tab.locator("#tasks li").first).to_contain_text("held by w1")
    expect(tab.locator("#members li", has_text="builds")).to_contain_text("1 held")
    tab.get_by_label("Project").fill("shop")
    tab.keyboard.press("Enter")
    expect(tab.locator("#locks .title")).to_have_text("src/**")

    answer_next_question(tab)
    press(tab.locator("#tasks li").first, "Cancel")
    expect(totals(tab)).to_have_text(counts(failed=1, cancelled=1))
    assert site.states("work", 1) == {"builds": "cancelled"}
    site.say("work", "once more", re=1, act="retry")
    expect(totals(tab)).to_have_text(counts(waiting=1, ready=1))
