"""Searching all rooms, and finding members by typing @."""

from playwright.sync_api import expect

from tcchat.chat.commands import Redact
from tests.page.browser import beats, draft, in_browser, message, press, search

LOG = "\x1b[32mok\x1b[0m\n" * 3000 + "\x1b[1;31mFAILED\x1b[0m POL-358\n" + "ok\n" * 3000


def hits(tab):
    return tab.locator("#hits .key")


@in_browser
def test_search_covers_all_rooms_and_bodies_with_the_match_in_view(site):
    site.say("ci", "run.log", body=LOG)
    site.say("p-mine", "pol-358 is <b>mine</b>", "bob")
    site.say("p-other", "POL-358 is not mine to see")
    site.say("lobby", "POL-359")
    tab = site.open("#r/p-mine")
    search(tab, "POL-358")
    tab.get_by_role("link", name="All rooms").click()
    expect(hits(tab)).to_have_text(["p-mine · 1", "ci · 1"])
    expect(tab.locator("#hits mark")).to_have_text(["pol-358", "POL-358"])
    expect(tab.locator("#hits .text")).to_contain_text(["is <b>mine</b>", "ok ok FAILED POL-358"])
    search(tab, "POL-358 from:planner")
    expect(hits(tab)).to_have_text(["ci · 1"])
    hits(tab).click()
    expect(message(tab, 1)).to_contain_text("run.log")
    search(tab, "POL-358")
    expect(tab.locator("#matches mark")).to_be_in_viewport()


@in_browser
def test_hits_are_paged_and_follow_new_messages_and_redactions(site):
    site.fill("work", 60)
    tab = site.open("#inbox")
    tab.keyboard.press("/")
    expect(tab.get_by_role("searchbox")).to_be_focused()
    tab.keyboard.type("job\n")
    expect(tab.locator("#hits-summary")).to_have_text("50 matches so far")
    press(tab, "Search further back")
    expect(tab.locator("#hits-summary")).to_have_text("60 matches")
    site.say("lobby", "a secret job")
    expect(hits(tab).first).to_have_text("lobby · 1")
    expect(hits(tab)).to_have_count(61)
    site.submit(Redact, "lobby", 1)
    expect(hits(tab).first).to_have_text("work · 60")


@in_browser
def test_typing_an_at_sign_offers_members_and_addresses_them(site):
    for nick in ("bob", "bobby", "carol"):
        site.say("work", "here", nick)
    tab = site.open("#r/work")
    offered, to = tab.get_by_role("option"), tab.get_by_label("To", exact=True)
    draft(tab).press_sequentially("@bo")
    expect(offered).to_have_text(["~bob", "~bobby"])
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    tab.keyboard.type("and @carol, ask me@bob or @nobody\n")
    expect(message(tab, 4).locator(".text")).to_have_text(
        "@bobby and @carol, ask me@bob or @nobody"
    )
    assert site.states("work", 4) == {"bobby": "ready", "carol": "ready"}

    to.press_sequentially("ar")
    offered.click()
    expect(to).to_have_value("carol, ")


@in_browser
def test_a_mention_that_is_deleted_or_pasted_addresses_nobody(site):
    site.say("work", "here", "bob")
    tab = site.open("#r/work")
    draft(tab).press_sequentially("@b")
    tab.get_by_role("option").click()
    expect(tab.get_by_label("To", exact=True)).to_have_value("bob")
    draft(tab).fill("")
    tab.keyboard.insert_text("the log says @bob ")
    beats(tab)
    tab.keyboard.press("Enter")
    expect(message(tab, 2)).to_be_visible()
    assert "to" not in site.stored("work")[1]
