from tests.bridge.proxy import answer
from tests.cli.operating import operate


async def test_a_new_generation_does_not_make_the_bridge_repeat_its_backlog(rig, tmp_path):
    await rig.cut_off(answer(503))
    await rig.say("lobby", "second")
    await operate(rig.chat, True, "backup", copy := tmp_path / "copy")
    rig.proxy.outage = None
    await rig.drain()

    await operate(rig.chat, False, "restore", copy)
    await rig.say("lobby", "third")
    await rig.drain()
    assert await rig.texts() == ["first", "second", "third"]


async def test_the_bridge_passes_over_undone_seqs_and_reports_no_loss(rig, tmp_path):
    await rig.cut_off(answer(503))
    await operate(rig.chat, True, "backup", copy := tmp_path / "copy")
    await rig.say("lobby", "undone", "and this")
    await rig.say("team-new", "undone")

    await operate(rig.chat, False, "restore", copy)
    await rig.say("lobby", "second")
    await rig.say("team-new", "only")
    assert rig.status.lag_messages == 3
    rig.proxy.outage = None
    await rig.drain()
    assert await rig.texts() == ["first", "second"]
    assert await rig.texts("team-new") == ["only"]
    assert rig.status.gaps == 0
