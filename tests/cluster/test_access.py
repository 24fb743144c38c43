"""Tokens travel in the log."""

from tests.access.support import Member
from tests.chat.support import ID
from tests.cluster.support import FAR_AHEAD, answered, pause, resume, tcchat


async def test_every_node_is_private_and_a_revocation_reaches_them_all(spawn, options):
    one = await spawn(**options)
    ada, bob = [
        Member(one, (await tcchat("token", "add", name, "--root", one.root)).strip())
        for name in ("ada", "bob")
    ]
    await answered(ada, f"/r/a/say/ada/hello?to=bob&id={ID}")

    two = await spawn(**options)
    assert (await two.chat.get("/r/a")).status == 401
    assert "<ada> hello" in (await answered(bob.on(two).by_url, "/inbox/bob?trust=ada")).text

    # A node that is behind admits these, and learns of the revocation as it catches up.
    waiting = bob.on(two).get("/r/a?after=1&wait=60")
    pause(two)
    try:
        await tcchat("token", "revoke", "bob", "--root", one.root)
        await answered(ada, "/r/a/say/ada/later?to=bob")
        late = [bob.on(two).get(path) for path in (f"/r/a?after={FAR_AHEAD}", "/inbox/bob")]
    finally:
        resume(two)
    for reply in [await each for each in (waiting, *late)]:
        assert reply.status in (401, 503), reply.text
    await answered(bob.on(two), "/whoami", 401)
    assert "later" in (await answered(ada.on(two), "/r/a?after=1&wait=10")).text


async def test_rotating_reserving_and_freeing_reach_every_node(spawn, options):
    one, two = await spawn(**options), await spawn(**options)

    async def token(action, name, node):
        return Member(node, (await tcchat("token", action, name, "--root", node.root)).strip())

    old = await token("add", "ada", one)
    await token("add", "bob", one)
    await token("revoke", "bob", one)
    new = await token("rotate", "ada", two)
    for node in (one, two):
        await answered(new.on(node), "/whoami")
        await answered(old.on(node), "/whoami", 401)
        await answered(new.on(node), "/inbox/bob", 403)

    await token("free", "bob", two)
    await answered(new.on(one), f"/r/a/say/bob/forged?to=jobs&id={ID}")
    assert "forged" not in (await answered(new, "/inbox/jobs/take/w1?trust=bob,~bob")).text
    assert "forged" in (await answered(new, "/inbox/jobs/take/w1")).text
