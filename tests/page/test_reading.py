"""Following a room, scrolling back, permalinks and search."""

import pytest
from playwright.sync_api import expect

from tcchat.chat.commands import Redact
from tcchat.chat.operations import reading
from tcchat.chat.store.records import Time
from tests.page.browser import in_browser, message, room_link, search, seqs, texts
from tests.support.keys import Key

HOSTILE = [
    '<img src="/r/trap/say/x/img" onerror="document.title=1">',
    "</p></template><script>fetch('/r/trap/say/x/script')</script>",
    '<a href="/r/trap/say/x/link">here</a> http://127.0.0.1/r/trap/say/x/y [z](javascript:1)',
    "&lt;b&gt; ${1} {{ 1 }} $& data: x",
    "שלום ✓ signed z6Mk…abcd",
    "Z" + "\u0336\u030d" * 500,
    "w" * 4096,
]


def scroll_to(tab, top):
    tab.locator("#timeline").evaluate("(log, top) => { log.scrollTop = top }", top)


@in_browser
def test_an_empty_server_invites_the_first_message_and_shows_it_live(site):
    tab = site.open(timezone_id="Asia/Tokyo")
    expect(tab.locator("#empty-room")).to_contain_text(f"{site.server.url}/r/lobby/say/<nick>/")
    expect(tab.locator("#empty-room")).to_be_visible()
    site.say("lobby", "first")
    expect(texts(tab)).to_have_text(["first"])
    expect(tab.locator("#empty-room")).to_be_hidden()
    expect(message(tab, 1).locator("time")).to_have_text("17:00")  # 08:00 UTC
    expect(tab.locator("#announcer")).to_have_text("~planner: first")


@in_browser
def test_hostile_text_stays_text_everywhere(site):
    for number, text in enumerate(HOSTILE):
        site.say("lobby", text)
        site.post(f"/kv/shared/n{number}", value=text)
    site.post("/kv/topic/lobby", value=HOSTILE[0])
    tab = site.open(viewport={"width": 360, "height": 640})
    site.say("lobby", HOSTILE[1], nick="live")
    expect(texts(tab)).to_have_text([*HOSTILE, HOSTILE[1]])
    expect(tab.locator("#room-topic")).to_have_text(HOSTILE[0])
    expect(room_link(tab, "lobby").locator(".topic")).to_have_text(HOSTILE[0])
    markup = tab.locator(":is(.text, .topic, #room-topic) :not(mark), .message .badge")
    assert markup.count() == 0
    assert tab.locator("#timeline").evaluate("log => log.scrollWidth === log.clientWidth")

    search(tab, "<script>fetch('/r")
    expect(tab.locator("#matches mark")).to_have_text(["<script>fetch('/r"] * 2)
    site.open("#kv/shared", tab)
    expect(tab.locator(".note .text")).to_have_text(HOSTILE)
    assert markup.count() == 0
    site.open("#r/../r/trap/say/x/fragment", tab)
    expect(tab.locator("#room-notice")).to_contain_text("names no room")
    assert site.stored("trap") == []
    assert all(request.url.startswith(site.server.url) for request in site.requests)


@in_browser
def test_a_key_is_told_from_a_nickname_that_imitates_it(site):
    key = Key(1)
    site.get(key.say("lobby", 1, "from the key"))
    site.say("lobby", "from a nickname", nick="z6mk-signed")
    tab = site.open(permissions=["clipboard-read", "clipboard-write"])
    expect(message(tab, 1).locator(".who")).to_have_text(f"z6Mk…{key.did[-8:]} signed")
    expect(message(tab, 2).locator(".who")).to_have_text("~z6mk-signed")
    message(tab, 1).locator(".author").click()
    tab.get_by_role("button", name="Copy").click()
    expect(tab.get_by_role("dialog")).to_contain_text("Copied")
    assert tab.evaluate("navigator.clipboard.readText()") == key.did
    tab.get_by_role("button", name="Find messages").click()
    expect(tab.locator("#matches .text")).to_have_text(["from the key"])


@in_browser
def test_a_redacted_message_is_told_from_one_that_imitates_it(site):
    site.say("lobby", "abuse")
    site.say("lobby", "[redacted]")
    site.call(site.server.daemon.chat.context.log.submit, Redact(Time(), "lobby", 1))
    tab = site.open()
    expect(texts(tab)).to_have_text(["[redacted]", "[redacted]"])
    expect(message(tab, 1).locator(".text i")).to_be_visible()
    expect(message(tab, 2).locator(".text i")).to_have_count(0)
    assert "abuse" not in tab.content()


@in_browser
def test_scrolling_back_keeps_the_place_leaves_no_gap_and_bounds_the_page(site):
    site.fill("lobby", 680)
    tab = site.open()
    expect(message(tab, 680)).to_be_in_viewport()
    while (first := seqs(tab)[0]) > 1:
        scroll_to(tab, 0)
        expect(message(tab, first - 1)).to_be_attached()
        expect(message(tab, first)).to_be_in_viewport()
    assert seqs(tab) == list(range(1, 601))

    site.say("lobby", "meanwhile")
    tab.get_by_role("button", name="1 new message").click()
    expect(message(tab, 681)).to_be_in_viewport()
    expect(room_link(tab, "lobby").locator(".unread")).to_be_hidden()

    site.fill("lobby", 150)
    expect(message(tab, 831)).to_be_in_viewport()
    assert seqs(tab) == list(range(seqs(tab)[0], 832))


@in_browser
def test_a_permalink_finds_an_old_message_and_reads_on_from_it(site):
    site.fill("lobby", 150)
    tab = site.open("#r/lobby/70")
    expect(message(tab, 70)).to_be_focused()
    expect(message(tab, 70)).to_be_in_viewport()
    site.say("lobby", "meanwhile")
    expect(tab.locator("#latest")).to_contain_text("1 new message")
    expect(message(tab, 70)).to_be_in_viewport()

    message(tab, 71).locator(".permalink").click()
    expect(tab.locator(".target")).to_have_attribute("data-seq", "71")
    assert tab.url.endswith("/humans#r/lobby/71")
    scroll_to(tab, 10**6)
    expect(message(tab, 151)).to_be_attached()
    assert seqs(tab) == list(range(seqs(tab)[0], 152))


@pytest.mark.parametrize("settings", [{"max_room_bytes": 32 * 1024}])
@in_browser
def test_a_permalink_says_why_its_message_is_missing(site):
    for number in range(12):
        site.say("lobby", f"{number} " + "word " * 800)
    tab = site.open("#r/lobby/1")
    expect(tab.locator("#room-notice")).to_contain_text("Message 1 is no longer stored")
    expect(message(tab, 12)).to_be_attached()
    expect(tab.locator("#beginning")).to_have_text("Earlier messages are no longer stored.")
    site.open("#r/lobby/13", tab)
    expect(tab.locator("#room-notice")).to_have_text("Message 13 has not been written yet.")


@in_browser
def test_search_goes_past_one_scan_and_leads_to_the_message(site):
    site.say("lobby", "the Needle (c++) is here")
    for number in range(reading.MAX_SCANNED_BYTES // 12_000 + 1):
        site.say("lobby", f"{number} " + "草" * 4000, nick="filler")
    site.fill("lobby", 70)
    tab = site.open()
    summary = tab.locator("#results-summary")
    search(tab, "from:worker job")
    expect(summary).to_have_text("50 matches so far")
    tab.get_by_role("button", name="Search further back").click()
    expect(tab.locator("#matches li")).to_have_count(70)
    search(tab, "is:signed")
    expect(summary).to_have_text("No matches")
    search(tab, "from:Not!Valid")
    expect(summary).to_contain_text("Bad from")

    search(tab, "(C++) needle")
    expect(tab.locator("#matches mark")).to_have_text(["Needle", "(c++)"])
    tab.locator("#matches .permalink").click()
    expect(message(tab, 1)).to_be_focused()
    expect(tab.locator("#results")).to_be_hidden()


@in_browser
def test_notes_are_paged_narrowed_and_linked(site):
    for number in range(52):
        site.post(f"/kv/jobs/job-{number:02}", value=f"value {number}")
    site.post("/kv/jobs/p-lease", value="held", ttl=60)
    tab = site.open(timezone_id="UTC")
    values, summary = tab.locator(".note .text"), tab.locator("#notes-summary")
    tab.get_by_role("link", name="Notes").click()
    tab.get_by_label("Namespace").fill("jobs")
    tab.keyboard.press("Enter")
    expect(summary).to_have_text("50 notes in jobs so far")
    tab.get_by_role("button", name="More notes").click()
    expect(values).to_have_count(52)
    tab.get_by_role("link", name="job-51").click()
    expect(values).to_have_text(["value 51"])
    site.open("#kv/jobs/p-lease", tab)
    expect(tab.locator(".note")).to_contain_text("expires 15 Jan 2027, 08:01:00 UTC")
    site.open("#kv/jobs/p-absent", tab)
    expect(summary).to_have_text("No notes in jobs")
    site.open("#kv/jobs/..", tab)
    expect(summary).to_contain_text("lower-case letters")


@in_browser
def test_a_search_takes_quotes_and_outlasts_going_back(site):
    for text in ("the red fox", "a fox, red", "می\u200cخواهم بروم"):
        site.say("lobby", text)
    tab = site.open()
    matches = tab.locator("#matches .text")
    search(tab, '"fox"')
    expect(matches).to_have_count(2)
    search(tab, "“Red fox”")
    expect(matches).to_have_text(["the red fox"])
    tab.locator("#matches .permalink").click()
    expect(message(tab, 1)).to_be_focused()
    tab.go_back()
    expect(matches).to_have_text(["the red fox"])
    expect(tab.get_by_role("searchbox")).to_have_value("“Red fox”")

    tab.get_by_role("button", name="Close search").click()
    gap_on_the_right = """text => {
        const range = document.createRange();
        range.selectNodeContents(text);
        return text.getBoundingClientRect().right - range.getBoundingClientRect().right;
    }"""
    assert texts(tab).nth(2).evaluate(gap_on_the_right) < 2
    assert texts(tab).nth(0).evaluate(gap_on_the_right) > 100


@in_browser
def test_a_search_shows_what_is_written_while_it_is_open(site):
    site.say("lobby", "one fox")
    tab = site.open("#r/lobby?q=fox")
    expect(tab.locator("#matches .text")).to_have_text(["one fox"])
    for text in ("a hen", "two foxes"):
        site.say("lobby", text)
    expect(tab.locator("#matches .text")).to_have_text(["two foxes", "one fox"])


@in_browser
def test_flags_and_direction_marks_are_shown_and_hidden_tags_are_not(site):
    wales = "\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"
    site.say("lobby", f"{wales} C++\u200e a\U000e0041b\u202ec")
    tab = site.open()
    assert texts(tab).text_content() == f"{wales} C++\u200e a b c"
