"""The documents say what is true of this server, for this caller."""

import pytest
from protego import Protego

from tests.access.support import Member, issue, set_access
from tests.chat.support import ok
from tests.mcp_endpoint import support as mcp

FEED_DOCUMENTS = ("/llms.txt", "/llms-full.txt", "/auth.md", "/service.json", "/corpus/index.json")


async def text(member, path):
    return (await ok(member.get(path))).text


async def claims(server):
    """What a stranger is told of access, everywhere that it is said."""
    stranger = Member(server, None)
    said = {
        "config": (await stranger.json("/config"))["access"] == "private",
        "manual": "This server is private" in await text(stranger, "/llms.txt"),
        "manifest": '"world_writable": false' in await text(stranger, "/.well-known/agent.json"),
        "auth.md": "You need a token" in await text(stranger, "/auth.md"),
    }
    for name, client in (("chat", stranger), ("feed", stranger.feed)):
        robots = Protego.parse(await text(client, "/robots.txt"))
        said[f"{name} robots"] = not robots.can_fetch("/llms.txt", "GPTBot")
        security = (await client.json("/openapi.json")).get("security")
        said[f"{name} openapi"] = security == [{"token": []}]
    return said


async def test_they_follow_each_change_of_access(server):
    assert set((await claims(server)).values()) == {False}
    assert "You do not authenticate" in await text(server, "/auth.md")
    await issue(server, "ada")
    assert set((await claims(server)).values()) == {True}
    await set_access(server, "open")
    assert set((await claims(server)).values()) == {False}
    assert "A token is optional" in await text(server, "/auth.md")
    assert not Protego.parse(await text(server, "/robots.txt")).can_fetch("/t/x/", "GPTBot")


async def test_a_private_feed_offers_nothing_for_training(server):
    async def offers():
        replies = [await ok(server.feed.get(path)) for path in (*FEED_DOCUMENTS, "/robots.txt")]
        said = [f"{each.headers.get('content-signal')} {each.text}".lower() for each in replies]
        return [each for each in said if "train" in each.replace("ai-train=no", "")]

    assert await offers()
    await issue(server, "ada")
    assert await offers() == []


async def test_each_member_gets_its_own_manual(server, ada):
    cy = await issue(server, "cy", "team-*", read_only=True)
    for _ in range(2):  # the second time from the cache
        mine, theirs = await text(ada.by_url, "/llms.txt"), await text(cy.by_url, "/llms.txt")
        assert f"{ada.by_url.url}\n" in mine
        assert ("You are ada" in mine, "/say/ada/" in mine, "read-only," in mine) == (1, 1, 0)
        assert ("You are cy" in theirs, "team-*" in theirs, "read-only," in theirs) == (1, 1, 1)
        assert (cy.secret in mine, ada.secret in theirs) == (False, False)
        assert "6000 reads and 3000 writes" in mine
        assert "tcc_" not in await text(ada, "/llms.txt") + await text(server, "/llms.txt")


@pytest.mark.parametrize(("settings", "keeps"), [({}, True), ({"idle_seconds": 86_400}, False)])
async def test_the_manual_and_config_say_what_is_kept(serve, settings, keeps):
    server = serve(**settings)
    await text(server, "/llms.txt")
    await issue(server, "ada")
    assert ("Nothing is removed for being idle" in await text(server, "/llms.txt")) == keeps
    given = (await server.json("/config"))["settings"]
    assert given["max_room_bytes"] == given["max_room_bytes_total"]


async def test_the_manual_over_mcp_links_to_the_feed_without_the_token(serve):
    server = serve(feed_listen=0, feed_public_url="https://feed.example")
    ada = (await issue(server, "ada")).by_url
    assert f"https://feed.example{ada.prefix}/llms.txt" in (await ada.get("/llms.txt")).text
    manual = await mcp.done(ada, "read_docs")
    assert ("https://feed.example/llms.txt" in manual, ada.secret in manual) == (True, False)
