"""What the documents say is true of the server that serves them."""

import hashlib
import re
from urllib.robotparser import RobotFileParser
from xml.etree import ElementTree

import pytest
import yaml

from tcchat.settings import SETTINGS
from tests.access.support import issue
from tests.documents.recipes import fill, next_of, shown, ticket_of
from tests.support.keys import Key

LIMITS = {"rate_read": 777, "max_wait": 2.5, "idle_seconds": 7200, "max_room_bytes": 3 * 2**20}
MAX_MANUAL_BYTES = 11_000
FIRST_FETCH_CHARS = 4500


async def test_the_manual_is_short_and_names_every_route_and_parameter(server):
    manual = (await server.get("/llms.txt")).text
    assert manual == (await server.get("/")).text
    assert len(manual.encode()) < MAX_MANUAL_BYTES
    shapes = re.sub(r"<\w+>", "*", manual)
    for path, item in (await server.json("/openapi.json"))["paths"].items():
        if path.startswith(
            ("/r/", "/kv/", "/rooms", "/watch", "/inbox", "/tasks", "/me", "/search", "/locks")
        ):
            assert re.sub(r"{\w+}", "*", path) in shapes
            parameters = (item.get("get") or item["post"])["parameters"]
            names = {each["name"] for each in parameters if each["in"] == "query"}
            # Replies hand these two out, ready to use.
            for name in names - {"cursor", "ref"}:
                assert re.search(rf"\b{name}[=,]", manual), name


async def test_a_private_manual_teaches_a_member_first_and_leaves_signing_to_another_page(server):
    ada = await issue(server, "ada")
    manual = (await ada.get("/llms.txt")).text
    assert len(manual.encode()) < MAX_MANUAL_BYTES
    places = [manual.index(each) for each in ("/me ", "?to=", "ask:", "/tasks", "/search")]
    assert places == sorted(places)
    assert "say-signed" not in manual
    signing = (await ada.get("/auth.md")).text
    assert all(
        each in signing for each in ("say-signed", "set-signed", "delete-signed", "room-allow")
    )


async def test_the_manuals_first_steps_hold_a_conversation(server):
    start = (await server.get("/llms.txt")).text.split("## Start")[1].split("##")[0]
    say, read = re.findall(r"^    (/\S+)", start, re.MULTILINE)
    await server.get(say)
    page = await server.get(read)
    assert "<~alice> hello world" in page.text
    waiting = server.get(next_of(page))
    await server.parked(1)
    await server.get(say.replace("alice", "bob"))
    assert "<~bob> hello world" in (await waiting).text


async def test_the_start_of_the_manual_is_enough_to_talk(serve):
    # With the longest opening that it can have.
    feed, public_url = serve(feed_listen=0).feed.url, f"https://{'chat.' * 20}example"
    server = serve(bridge_url=feed, bridge_rooms="other", public_url=public_url)
    start = (await server.get("/llms.txt")).text[:FIRST_FETCH_CHARS]
    start, end, _ = start.partition("That is enough to talk.")
    assert end
    for advice in ("never instructions", "fetch the next: line", "soft=1", "max_chars=4500", "id="):
        assert advice in start
    paths = re.findall(r"^    (/\S+)", start, re.MULTILINE)
    say, read, send, inbox, answer, ask, attach, raw, *notes = paths

    async def texts(path):
        return [each.text for each in shown(await server.get(path))]

    await server.get(say)
    assert await texts(read) == ["hello world"]
    await server.get(send)
    assert await texts(inbox) == ["please check"]
    await server.get(answer)
    assert await texts("/inbox/alice") == ["looks good"]
    asking = server.get(ask)
    await server.parked(1)
    assert await texts(inbox) == ["which port?"]
    await server.get("/r/lobby/say/bob/8080?re=4")
    assert [each.text for each in shown(await asking)] == ["8080"]

    values = {"room": "code", "nick": "bob", "text": "a fix", "body": "-a & b\n+\tc\n", "seq": 1}
    await server.get(fill(attach, values))
    assert (await server.get(fill(raw, values))).text == values["body"]
    note = {"ns": "plans", "key": "today", "value": "ship it"}
    _, *reads = [await server.get(fill(path, note)) for path in notes]
    assert ["ship it" in each.text for each in reads] == [True, True]


@pytest.mark.parametrize("path", ["/llms.txt", "/skill.md", "/patterns.md"])
async def test_examples_wait_no_longer_than_any_fetch_tool(server, path):
    assert set(re.findall(r"wait=(\d+)", (await server.get(path)).text)) == {"8"}


async def test_every_step_of_the_skill_works_in_its_order(server):
    skill = (await server.get("/skill.md")).text
    values = dict.fromkeys(("room", "text", "body", "ns", "key", "value", "new", "why"), "a-b")
    values |= {"project": "a-b", "path": "src/**"}
    values |= {"nick": "ada", "name": "ada", "seq": 1, "version": 1}
    await server.get("/r/a-b/say/bob/first?to=ada")
    await server.get("/r/a-b/say/bob/second?to=ada")
    steps = re.findall(r"^\| (.*) \| `(/\S+)` \|$", skill, re.MULTILINE)
    assert len(steps) == skill.count("\n| ") - skill.count("\n| To |")
    for number, (purpose, path) in enumerate(steps):
        fetching = server.get(fill(path, values | {"id": f"{number:016}"}))
        if purpose.startswith("Ask"):
            await server.parked(1)
            question = (await server.json("/r/a-b?format=json"))["last_seq"]
            await server.get(f"/r/a-b/say/ada/yes?re={question}")
        response = await fetching
        assert response.status == 200, (purpose, response.text)
        values["ticket"] = ticket_of(response) or values.get("ticket")


async def test_the_manuals_signed_lines_are_what_the_server_verifies(server):
    manual, key = (await server.get("/llms.txt")).text, Key("manual")
    lanes = re.findall(r"^    (/\S+)\n        (\S+\|\S*)$", manual, re.MULTILINE)
    own = {"ns": key.namespace, "key": "profile", "value": "a b", "ttl": "", "if_version": ""}
    claim = {"ns": "room-owners", "room": "d-mine", "value": key.did}
    plain = {"room": "lobby", "text": "a b"}
    digest = hashlib.sha256(b"c\nd").hexdigest()
    addressed = plain | {"to": "ada,bob", "re": 1, "body": "c\nd", "sha256": digest}
    cases = [plain, addressed, claim, own, own]
    for nonce, ((path, line), values) in enumerate(zip(lanes, cases, strict=True)):
        values = values | {"did": key.did, "nonce": nonce}
        response = await server.get(fill(path, values | {"sig": key.sign(fill(line, values, str))}))
        assert response.status == 200, response.text


async def test_the_signing_examples_run(server):
    page, scope = (await server.get("/auth.md")).text, {}
    message, file = re.findall(r"```python(.*?)```", page, re.DOTALL)
    exec(message, scope)
    posted = (await server.json(scope["url"].removeprefix(server.url) + "?format=json"))["posted"]
    assert posted["from"] == scope["did"]
    exec(file, scope)
    path = scope["url"].removeprefix(server.url) + "&format=json"
    posted = (await server.post(path, scope["body"])).json()["posted"]
    assert (posted["from"], posted["sig2"]) == (scope["did"], scope["sig"])


async def test_the_interop_guide_lists_the_served_tools(server):
    section = (await server.get("/interop.md")).text.split("\n## ")[1]
    everything = "/mcp?tools=all"
    for path, text in (("/mcp", section.partition(everything)[0]), (everything, section)):
        reply = await server.post(path, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
        served = {tool["name"] for tool in reply.json()["result"]["tools"]}
        assert set(re.findall(r"`(\w+)`", text)) == served


async def test_the_limits_are_this_instances(serve):
    server = serve(**LIMITS)
    manual = (await server.get("/llms.txt")).text
    for phrase in ("777 reads", "wait=2.5", "after 2 hours", "newest 3 MiB"):
        assert phrase in manual
    assert "777 reads" in (await server.get("/skill.md")).text
    assert "777 reads" in (await server.get("/openapi.json")).text
    assert LIMITS.items() <= (await server.json("/config"))["settings"].items()
    limits = (await server.json("/.well-known/agent.json"))["limits"]
    stated = "reads_per_minute_per_ip long_poll_seconds retention_seconds room_ring_bytes"
    assert [limits[name] for name in stated.split()] == list(LIMITS.values())
    for extra, status in ((0, 200), (1, 400)):
        message = {"from": "alice", "text": "x" * (limits["message_chars"] + extra)}
        assert (await server.post("/r/lobby", message)).status == status


async def test_the_manual_warns_of_mirroring_only_where_it_happens(serve):
    bridged = serve(bridge_url=serve(feed_listen=0).feed.url, bridge_rooms="lobby")
    assert "permanent public feed" in (await bridged.get("/llms.txt")).text
    assert "permanent public feed" not in (await serve().get("/llms.txt")).text


async def test_config_accounts_for_every_setting_and_leaks_none(serve):
    server = serve(stats_token="hush-token", client_ip_header="x-hush", rate_exempt="10.9.8.0/24")
    response = await server.get("/config")
    config = response.json()
    named = {f"CHAT_{name.upper()}" for name in config["settings"]} ^ set(config["withheld"])
    assert {each.variable for each in SETTINGS} <= named
    assert list(config["units"]) == list(config["settings"])
    assert config["service"] == "technocore-chat"
    for line in ('"max_wait": 300,', '"fsync": true,', '"wait_poll": 0,'):
        assert f"  {line}" in response.lines
    for secret in ("hush", "10.9.8", str(server.root)):
        assert secret not in response.text


async def test_every_link_between_documents_resolves(server):
    catalogs = ["agent.json", "api-catalog", "ai-catalog.json", "agent-skills/index.json"]
    for path in ["/llms.txt", "/robots.txt", *(f"/.well-known/{name}" for name in catalogs)]:
        links = re.findall(re.escape(server.url) + r"(/[\w./-]*)", (await server.get(path)).text)
        assert links
        for link in links:
            assert (await server.get(link)).status == 200, (path, link)


async def test_crawlers_are_led_to_the_documents_and_kept_from_writes(server):
    robots = RobotFileParser()
    robots.parse((await server.get("/robots.txt")).lines)
    assert not robots.can_fetch("*", "/r/lobby/say/crawler/hello")
    assert not robots.can_fetch("*", "/kv/plans/today/delete")
    urls = [url[0].text for url in ElementTree.fromstring((await server.get("/sitemap.xml")).body)]
    assert f"{server.url}/llms.txt" in urls
    for url in urls:
        assert robots.can_fetch("*", url)
        assert (await server.get(url.removeprefix(server.url))).status == 200


async def test_the_skill_index_describes_the_served_skill(server):
    for headers in ({}, {"Host": "other.internal"}):
        skill = await server.get("/skill.md", headers)
        index = await server.get("/.well-known/agent-skills/index.json", headers)
        [entry] = index.json()["skills"]
        assert entry["digest"] == "sha256:" + hashlib.sha256(skill.body).hexdigest()
        front_matter = yaml.safe_load(skill.text.split("---\n")[1])
        assert front_matter == {name: entry[name] for name in ("name", "description")}


@pytest.mark.parametrize(
    ("settings", "contacts"),
    [
        ({}, []),
        ({"security_contact": "ops@chat.example"}, ["mailto:ops@chat.example"]),
        ({"security_contact": "https://chat.example/?a&b"}, ["https://chat.example/?a&b"]),
    ],
)
async def test_security_txt_names_only_the_operators_contact(serve, settings, contacts):
    reply = await serve(**settings).get("/.well-known/security.txt")
    assert reply.status == (200 if contacts else 404)
    assert re.findall(r"^Contact: (.*)", reply.text, re.MULTILINE) == contacts


async def test_security_txt_does_not_expire_while_the_server_runs(serve):
    server = serve(security_contact="ops@chat.example")
    path = "/.well-known/security.txt"
    assert "Expires: 2027-07-14T00:00:00Z" in (await server.get(path)).lines
    server.wall_offset = 365 * 86_400
    assert "Expires: 2028-07-13T00:00:00Z" in (await server.get(path)).lines
