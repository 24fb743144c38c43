"""Unread counts, the New line, and a list of rooms that holds still."""

import pytest
from playwright.sync_api import expect

from tcchat.chat.commands import DropRoom
from tests.page.browser import beats, in_browser, message, room_link, send, set_hidden, unread


def names(tab):
    return tab.locator("#listed .name").all_text_contents()


@in_browser
def test_every_room_is_counted_however_many_there_are(site):
    rooms = [f"task-{number}" for number in range(1, 221)]  # more than one page of them
    site.say_in_each(rooms)
    site.fill("older", 40)
    site.say_in_each(rooms)
    tab = site.open("#r/lobby")
    expect(room_link(tab, "older")).to_have_count(0)
    site.say_in_each(["older", *rooms])
    for _ in range(2):
        expect(tab).to_have_title("(221) lobby · tcchat")
        beats(tab)
        counts = tab.locator("#listed .unread:not([hidden])").all_text_contents()
        assert counts == ["1 unread"] * 221
        tab.reload()


@pytest.mark.parametrize("settings", [{"max_room_bytes": 32 * 1024, "ephemeral_ttl_seconds": 60}])
@in_browser
def test_what_has_expired_or_been_dropped_is_not_unread(site):
    tab = site.open("#r/lobby")
    site.fill("e-brief", 3)
    site.fill("spam", 5)
    for number in range(12):
        site.say("ring", f"{number} " + "word " * 800)
    kept = len(site.stored("ring"))
    assert kept < 12
    expect(unread(tab, "ring")).to_have_text(f"{kept} unread")
    expect(tab).to_have_title(f"({kept + 8}) lobby · tcchat")
    site.advance(61)
    site.submit(DropRoom, "spam")
    expect(tab).to_have_title(f"({kept}) lobby · tcchat")
    expect(room_link(tab, "spam")).to_have_count(0)


@in_browser
def test_the_list_holds_still_under_the_pointer_and_the_stream_stays_open(site):
    rooms = [f"task-{number}" for number in range(120)]
    site.say_in_each(["lobby", *rooms])
    tab = site.open()
    room_link(tab, "task-115").hover()
    before, place = names(tab), room_link(tab, "task-115").bounding_box()
    site.post("/kv/topic/task-119", value="a topic makes a row taller")
    site.submit(DropRoom, "task-118")
    for start in range(3):
        site.say_in_each([f"new-{start}", *rooms[start:117:3]])
        expect(unread(tab, f"new-{start}")).to_have_text("1 unread")
    assert names(tab)[: len(before)] == before
    assert room_link(tab, "task-115").bounding_box() == place
    assert sum("/watch?" in request.url for request in site.requests) == 1

    tab.get_by_role("heading", level=1).hover()
    expect(room_link(tab, "task-119")).to_contain_text("taller")
    expect(room_link(tab, "task-118")).to_have_count(0)


@in_browser
def test_a_room_opens_at_its_first_unread_message_and_only_what_is_seen_is_read(site):
    site.fill("builds", 30)
    tab = site.open("#r/lobby")
    site.fill("builds", 80)
    expect(unread(tab, "builds")).to_have_text("80 unread")
    room_link(tab, "builds").click()
    expect(message(tab, 31).locator(".new")).to_be_in_viewport()
    expect(unread(tab, "builds")).not_to_have_text("80 unread")
    left = int(unread(tab, "builds").text_content().split()[0])
    expect(message(tab, 110 - left)).to_be_in_viewport()
    expect(message(tab, 111 - left)).not_to_be_in_viewport()
    tab.get_by_role("button", name=f"{left} new messages").click()
    expect(message(tab, 110)).to_be_in_viewport()
    expect(unread(tab, "builds")).to_be_hidden()


@in_browser
def test_what_came_to_a_tab_in_the_background_is_read_from_its_start(site):
    site.fill("lobby", 30)
    tab = site.open("#r/lobby")
    expect(message(tab, 30)).to_be_in_viewport()
    set_hidden(tab, True)
    site.fill("lobby", 50)
    set_hidden(tab, False)
    expect(message(tab, 31).locator(".new")).to_be_in_viewport()
    beats(tab)
    expect(message(tab, 80)).not_to_be_in_viewport()
    expect(unread(tab, "lobby")).to_be_visible()


@in_browser
def test_what_comes_below_the_fold_gets_a_line_and_stays_unread_through_a_post(site):
    site.fill("lobby", 55)
    tab = site.open("#r/lobby")
    expect(message(tab, 55)).to_be_in_viewport()
    message(tab, 1).scroll_into_view_if_needed()
    expect(tab.locator("#latest")).to_be_visible()
    site.fill("lobby", 40)
    expect(message(tab, 56).locator(".new")).to_be_visible()
    expect(send(tab, "about the first")).to_have_value("")
    beats(tab)
    expect(unread(tab, "lobby")).to_have_text("41 unread")
