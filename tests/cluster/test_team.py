"""Who was seen at one node is known at every other."""

from tests.cluster.test_tokens import start_two


async def test_a_name_seen_at_one_node_is_a_member_at_another(spawn, options):
    one, two = (node.chat for node in await start_two(spawn, options, options))
    await one.json("/inbox/bob?format=json")
    said = await two.json("/r/a/say/ada/hi?to=bob,bobb&format=json")
    assert said["unknown"] == ["bobb"]
    await two.json("/r/a/say/ada/frozen?to=all&format=json")
    mail = (await one.json("/me?nick=bob&format=json"))["mail"]
    assert [each["text"] for each in mail] == ["hi", "frozen"]
    members = (await one.json("/members?format=json"))["members"]
    assert [each["name"] for each in members] == ["ada", "bob"]
    [hit] = (await one.json("/search?q=frozen&format=json"))["hits"]
    assert hit["seq"] == 2
