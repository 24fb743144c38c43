"""Signing out and forgetting leave nothing for whoever comes next."""

import pytest
from playwright.sync_api import expect

from tests.access.support import revoke
from tests.page.browser import attach, beats, draft, in_browser, room_link, saved


def leave_traces(tab):
    draft(tab).fill("a private draft")
    attach(tab, "private.txt", b"private")
    expect(room_link(tab, "p-merger")).to_be_visible()
    room_link(tab, "lobby").click()


@pytest.mark.parametrize("how", ["signing out", "another's link", "revocation"])
@in_browser
def test_the_next_member_finds_nothing_of_the_last(site, how):
    ada, bob = site.member("ada"), site.member("bob")
    site.say("lobby", "hello")
    tab = site.open("#r/p-merger", base=ada.by_url.url)
    leave_traces(tab)
    tab.get_by_role("switch").check()
    expect(tab.locator("#as-key")).to_be_visible()
    key = tab.locator("#as-key").text_content()
    draft(tab).fill("another private draft")
    if how == "signing out":
        tab.locator("#show-account").click()
        tab.get_by_role("button", name="Sign out").click()
        expect(tab.get_by_role("dialog", name="Sign in")).to_be_visible()
        assert "merger" not in saved(tab)
    elif how == "revocation":
        site.call(revoke, site.server, "ada")
    if how == "another's link":
        tab.goto(f"{bob.by_url.url}/humans")
    else:
        tab.get_by_label("Your link or token").fill(bob.secret)
        tab.keyboard.press("Enter")
    expect(tab.locator("#as-member")).to_have_text("bob")
    expect(draft(tab)).to_have_value("")
    tab.get_by_role("switch").check()
    expect(tab.locator("#as-key")).to_be_visible()
    assert tab.locator("#as-key").text_content() != key
    for _ in range(1 + (how == "another's link")):
        tab.go_back()
        beats(tab)
    assert "merger" not in tab.url + tab.content() + saved(tab)
    assert "private" not in saved(tab)


@in_browser
def test_forget_leaves_no_draft_and_going_back_does_not_undo_it(site):
    site.say("lobby", "hello")
    tab = site.open("#r/p-merger")
    leave_traces(tab)
    room_link(tab, "p-merger").click()
    tab.get_by_role("button", name="Forget").click()
    tab.go_back()
    tab.go_back()
    beats(tab)
    assert "merger" not in tab.url + tab.content() + saved(tab)
    site.open("#r/p-merger", tab)
    expect(tab.get_by_role("heading", level=1)).to_have_text("p-merger")
    expect(draft(tab)).to_have_value("")
    expect(tab.locator("#attached")).to_be_hidden()
