"""Every route and tool, asked by every kind of caller who should be kept from something."""

import re
from types import SimpleNamespace

import pytest
import pytest_twisted

from tcchat.tokens import new_secret
from tests.access.support import Member, issue, revoke
from tests.access.walk import LAYOUTS, PLANTED, ROUTES, TOOLS, Side, asks
from tests.chat.support import settled
from tests.support.server import Server

PUBLIC = {
    "chat": """/ /llms.txt /skill.md /patterns.md /interop.md /auth.md /openapi.json /config
        /robots.txt /sitemap.xml /.well-known/agent.json /.well-known/api-catalog
        /.well-known/ai-catalog.json /.well-known/agent-skills/index.json /.well-known/security.txt
        /.well-known/mcp/server-card.json /healthz /stats /humans /humans/<name>""",
    "feed": """/ /llms.txt /llms-full.txt /auth.md /robots.txt /sitemap.xml /openapi.json /health
        /service.json /service.jsonld /vocab.jsonld /corpus/index.json /.well-known/api-catalog
        /.well-known/api-catalog.json /.well-known/mcp/server-card.json /humans /humans/<name>""",
}
"""All that a private server gives a stranger."""

# Not at the start of a line: there a classic listing has names, which technocore's clients parse.
_BARE_LINK = re.compile(
    r"(?<![\w\n/>-])/(?:r/|kv/|inbox|watch|rooms|messages|topics|corpus|search|tasks\?)\S*"
)


@pytest_twisted.async_yield_fixture(scope="module")
async def team(tmp_path_factory):
    settings = {"feed_listen": 0, "rate_read_per_token": 10**6, "rate_write_per_token": 10**6}
    server = Server(tmp_path_factory.mktemp("walk") / "root", **settings).start()
    try:
        owner = await issue(server, "ada")
        hidden, own = Side(owner, "hush"), Side(owner, "team")
        for side in (own, hidden):
            await side.plant()
        yield SimpleNamespace(server=server, owner=owner, hidden=hidden, own=own)
    finally:
        await server.stop()


async def walk(member, side, layouts=LAYOUTS):
    return [await ask.by(member) for layout in layouts for ask in await asks(side, layout)]


async def walk_changing_nothing(team, members, side, layouts=LAYOUTS, are_seen=False):
    """A member who reads an inbox is recorded as seen, which `are_seen` allows for."""

    async def contents():
        feed = await team.owner.feed.json("/corpus/snapshot.json")
        tables = await settled(team.server)
        if are_seen:
            tables["marks"] = [each for each in tables["marks"] if not each[0].startswith(b"seen")]
        return tables, feed["sequence"]

    answers = []
    for layout in layouts:
        prepared, before = await asks(side, layout), await contents()
        answers += [await ask.by(member) for member in members for ask in prepared]
        assert await contents() == before
    return answers


def guarded(answers):
    return [answer for answer in answers if not answer.ask.is_public]


def leaks(answers):
    return [(answer.leaked, answer) for answer in answers if answer.leaked]


async def test_a_member_gets_everything_so_the_other_walks_mean_something(team):
    answers = await walk(team.owner, team.hidden)
    failed = [answer for answer in guarded(answers) if answer.status >= 300]
    assert not failed, "tests/access/walk.py needs to be told how to ask for these"
    labels = {answer.ask.label for answer in answers}
    routes, tools = ({name.removeprefix("chat ") for name in table} for table in (ROUTES, TOOLS))
    assert labels >= {*routes, *(f"tool {name}" for name in tools)}
    shown = {word.removeprefix("hush-") for answer in answers for word in answer.leaked}
    planted = "room other text nick body answer about key value exact topic post reply"
    assert shown >= set(planted.split())
    assert [answer for answer in answers if team.owner.secret in answer.whole] == []
    assert [answer for answer in answers if "\0" in answer.text or "\\u0000" in answer.text] == []


async def test_only_documents_and_health_are_public(team):
    public = {(ask.service, ask.label) for ask in await asks(team.hidden) if ask.is_public}
    assert public == {(name, f"GET {path}") for name in PUBLIC for path in PUBLIC[name].split()}


async def test_a_stranger_gets_only_the_public_routes(team):
    answers = await walk_changing_nothing(team, [Member(team.server, None)], team.hidden)
    assert [each for each in answers if (each.status == 401) == each.ask.is_public] == []
    assert leaks(answers) == []
    assert {each.headers["www-authenticate"][:6] for each in guarded(answers)} == {"Bearer"}


@pytest.mark.parametrize("fault", ["wrong", "malformed", "revoked", "expired"])
async def test_a_bad_token_gets_nothing(team, fault):
    member = await issue(team.server, fault, seconds=1)
    await member.json("/whoami")
    if fault == "revoked":
        await revoke(team.server, fault)
    elif fault == "expired":
        await team.server.advance(1)
    else:
        member.secret = new_secret() if fault == "wrong" else member.secret[4:]
    answers = await walk_changing_nothing(team, [member, member.by_url], team.hidden, [""])
    assert [answer for answer in answers if answer.status != 401] == []
    assert leaks(answers) == []


async def test_a_read_only_token_reads_everything_and_changes_nothing(team):
    member = await issue(team.server, "reader", read_only=True)
    answers = guarded(await walk_changing_nothing(team, [member], team.hidden, [""], True))
    assert [each for each in answers if each.status != (403 if each.ask.writes else 200)] == []


async def test_a_scope_hides_all_else_and_refuses_what_names_it(team):
    await walk(team.owner, team.own, [""])  # so that the caches hold what another caller saw
    member = await issue(team.server, "scoped", *team.own.scopes)
    outside = await walk_changing_nothing(team, [member], team.hidden, are_seen=True)
    assert leaks(outside) == []
    named = [each for each in guarded(outside) if each.ask.writes or PLANTED.search(each.ask.sent)]
    assert [answer for answer in named if answer.status != 403] == []

    inside = guarded(await walk(member, team.own))
    assert leaks(inside) == []
    # A route may refuse where filtering is dear, but not a request that names what is in scope.
    refused = [answer for answer in inside if answer.status >= 300]
    assert [each for each in refused if each.status != 403 or "team-" in each.ask.sent] == []
    assert [each for each in refused if each.ask.writes] == []


async def test_under_a_tokens_url_every_link_keeps_it(team):
    member = team.owner.by_url
    answers = await walk(member, team.hidden)
    assert [answer for answer in guarded(answers) if answer.status >= 300] == []
    for answer in answers:
        assert "\0" not in answer.text, answer
        assert "\\u0000" not in answer.text, answer
        if answer.ask.label.startswith("tool"):
            assert member.secret not in answer.text, answer
            continue
        base = getattr(team.server, answer.ask.service).url
        assert not re.findall(rf"{base}(?!{member.prefix})\S*", answer.whole), answer
        if not answer.ask.is_public and answer.ask.path.partition("?")[0] != "/mcp":
            assert not _BARE_LINK.findall(answer.whole), answer


async def test_nothing_may_be_cached_indexed_or_trained_on(team):
    answers = await walk(Member(team.server, None), team.own, [""])
    for answer in answers + await walk(team.owner, team.own, [""]):
        headers = answer.headers
        assert headers["cache-control"] == "no-store", answer
        assert "noindex" in headers["x-robots-tag"], answer
        assert "yes" not in headers.get("content-signal", ""), answer
        assert "ai-train=yes" not in answer.text, answer
