"""A node's backup, restored over its root."""

from tests.cluster.support import tcchat


async def test_a_restored_node_can_catch_up_or_leave_and_stays_private(spawn, options, tmp_path):
    node = await spawn(feed_listen=0, **options)
    await node.chat.get("/r/lobby/say/ada/kept")
    await tcchat("backup", "--root", node.root, copy := tmp_path / "copy")
    ada = "/t/" + (await tcchat("token", "add", "ada", "--root", node.root)).strip()
    await node.chat.get(f"{ada}/r/lobby/say/ada/later")
    await node.stop()

    await tcchat("restore", "--root", node.root, copy)
    await node.start()
    page = await node.chat.json(f"{ada}/r/lobby/say/ada/caught-up?format=json")
    assert [each["seq"] for each in page["messages"]] == [1, 2, 3]
    await node.stop()

    await tcchat("restore", "--root", node.root, copy)
    await tcchat("leave-cluster", "--root", node.root)
    alone = await spawn(node.root, feed_listen=0)
    assert (await alone.chat.get("/r/lobby")).status == 401
    kept, new = (await alone.chat.json(f"{ada}/r/lobby/say/ada/new?format=json"))["messages"]
    assert (kept["text"], new["seq"] > 3) == ("kept", True)
