"""A draft arrives as it was typed, once, and only when the person sends it."""

import pytest
from playwright.sync_api import expect

from tests.page.browser import attach, beats, draft, in_browser, message, room_link, send, texts
from tests.support.keys import Key

CODE = "\n".join(f"\tdef step_{number}():  # {number}" for number in range(30)) + "\n"
PERSIAN, FAMILY = "می\u200cخواهم", "👨\u200d👩\u200d👧"


def lose_next_answer(site, tab, is_stored=True):
    def lose(route):
        if is_stored:
            site.post("/r/lobby", **route.request.post_data_json)
        route.abort()

    tab.route("**/r/lobby?format=json", lose, times=1)


@in_browser
def test_code_joiners_and_long_text_arrive_as_typed(site):
    tab = site.open("#r/lobby")
    for seq, text in enumerate([CODE, PERSIAN, FAMILY, "word " * 1000], 1):
        expect(send(tab, text)).to_have_value("")
        assert site.get(f"/r/lobby/m/{seq}/raw").text == text
    expect(message(tab, 4)).to_be_attached()
    assert message(tab, 1).locator("pre").text_content() == CODE.removesuffix("\n")
    assert texts(tab).all_text_contents()[:2] == [PERSIAN, FAMILY]


@in_browser
def test_only_enter_in_the_box_sends(site):
    tab = site.open("#r/lobby")
    draft(tab).fill("one")
    draft(tab).press("Shift+Enter")
    tab.keyboard.type("two")
    for control in ("#nick", "#to", "#sign"):
        tab.locator(control).press("Enter")
    expect(draft(tab)).to_have_value("one\ntwo")
    assert not [request for request in site.requests if request.method == "POST"]
    draft(tab).press("Enter")
    expect(texts(tab)).to_have_count(1)
    assert texts(tab).inner_text() == "one\ntwo"


@in_browser
def test_a_post_whose_answer_was_lost_is_stored_once_whatever_changes(site):
    tab = site.open("#r/lobby")
    error = tab.locator("#send-error")

    def send_unanswered(text, is_stored=True):
        lose_next_answer(site, tab, is_stored)
        send(tab, text)
        expect(error).to_contain_text("No answer")

    send_unanswered("first")
    tab.get_by_label("Nickname").fill("renamed")
    tab.reload()
    draft(tab).press("Enter")
    expect(draft(tab)).to_have_value("")

    send_unanswered("secnod")
    box = send(tab, "second")
    expect(error).to_contain_text("had arrived after all")
    expect(box).to_have_value("second")

    send_unanswered("thrid", is_stored=False)
    tab.get_by_label("Nickname").fill("again")
    expect(send(tab, "third")).to_have_value("")
    stored = [(each["from"], each["text"]) for each in site.stored("lobby")]
    assert stored == [("human", "first"), ("renamed", "secnod"), ("again", "third")]


@in_browser
def test_a_draft_outlasts_a_reload_and_a_hung_send_blocks_only_its_room(site):
    site.say("builds", "green")
    tab, hung = site.open("#r/lobby"), []
    draft(tab).fill("half a\nthought")
    tab.get_by_label("To", exact=True).fill("bob")
    tab.reload()
    expect(draft(tab)).to_have_value("half a\nthought")
    tab.route("**/r/lobby?format=json", lambda route: hung.append(route))
    draft(tab).press("Enter")
    expect(tab.locator("#send-state")).to_have_text("Sending…")

    room_link(tab, "builds").click()
    expect(tab.locator("#send-state")).to_be_empty()
    send(tab, "meanwhile")
    expect(texts(tab)).to_have_text(["green", "meanwhile"])
    draft(tab).hover()  # off the list, which would hold still
    beats(tab)
    room_link(tab, "lobby").click()
    expect(tab.locator("#send-state")).to_have_text("Sending…")
    hung[0].continue_()
    expect(draft(tab)).to_have_value("")
    assert [each["to"] for each in site.stored("lobby")] == [["bob"]]


@in_browser
def test_refusals_say_what_a_person_should_do(site):
    site.get(Key(1).claim("d-owned"))
    tab = site.open("#r/d-owned")
    error = tab.locator("#send-error")
    box = send(tab, "let me in")
    expect(error).to_contain_text("Turn on Sign")
    tab.get_by_role("switch").check()
    box.press("Enter")
    expect(error).to_contain_text("has not allowed your key")
    assert "/" not in error.text_content()

    page = {"status": 502, "content_type": "text/html", "body": "<html><h1>Bad Gateway</h1>"}
    tab.route("**/r/d-owned?format=json", lambda route: route.fulfill(**page))
    box.press("Enter")
    expect(error).to_contain_text("may be down or restarting. Send it again")
    assert "<" not in error.text_content()


@pytest.mark.parametrize("beat", [1])
@in_browser
def test_two_tabs_agree_on_the_key_and_on_unlisted_rooms(site):
    one = site.open("#r/p-secret")
    two = site.second_tab(one, "#r/p-secret")
    one.bring_to_front()  # Chromium paints a tab behind another too seldom to click it quickly
    one.get_by_role("switch").check()
    expect(one.locator("#as-key")).to_be_visible()
    two.bring_to_front()
    two.get_by_role("switch").check()
    expect(two.locator("#as-key")).to_have_text(one.locator("#as-key").text_content())

    # The same millisecond in both, so that they choose the same nonce.
    for tab in (one, two):
        tab.evaluate("() => { Date.now = () => 1_800_000_000_000 }")
        expect(send(tab, "at once")).to_have_value("")
    [did] = {each["from"] for each in site.stored("p-secret")}
    assert len(site.stored("p-secret")) == 2

    for tab in (two, one):
        tab.bring_to_front()
        tab.get_by_role("switch").check()
        tab.locator("#as-key").click()
    one.once("dialog", lambda confirmation: confirmation.accept())
    one.get_by_role("button", name="Delete key").click()
    expect(two.get_by_role("dialog")).to_be_hidden()
    expect(two.get_by_role("switch")).not_to_be_checked()
    one.get_by_role("switch").check()
    expect(one.locator("#as-key")).to_be_visible()
    expect(two.locator("#as-key")).to_have_text(one.locator("#as-key").text_content())
    expect(two.locator("#as-key")).not_to_contain_text(did[-8:])
    # As a tab would that had been asking for confirmation all this time.
    survivor = """async (did) => {
        const { Key } = await import("./humans/key.js");
        await Key.delete(did);
        return (await Key.stored()).did;
    }"""
    assert two.evaluate(survivor, did)[-8:] in one.locator("#as-key").text_content()

    one.get_by_role("button", name="Forget").click()
    expect(two.get_by_role("heading", level=1)).to_have_text("lobby")
    expect(send(two, "elsewhere")).to_have_value("")
    for tab in (one, two):
        expect(room_link(tab, "p-secret")).to_have_count(0)
        assert "secret" not in tab.evaluate("JSON.stringify(localStorage)")


@pytest.mark.parametrize("keys", [["Control+a", "Backspace"], ["Control+a"]])
@in_browser
def test_the_same_words_typed_again_are_a_new_message(site, keys):
    tab = site.open("#r/lobby")
    lose_next_answer(site, tab)
    box = send(tab, "yes")
    expect(tab.locator("#send-error")).to_contain_text("No answer")
    for key in keys:
        box.press(key)
    tab.keyboard.type("yes\n")
    expect(texts(tab)).to_have_text(["yes", "yes"])


@in_browser
def test_the_same_words_to_another_question_are_a_new_message(site):
    site.say("lobby", "ship it?")
    site.say("lobby", "tag it?", "bob")
    tab = site.open("#r/lobby")
    lose_next_answer(site, tab)
    for seq in (1, 2):
        message(tab, seq).hover()
        message(tab, seq).get_by_role("button", name="Answer").click()
        if seq == 1:
            send(tab, "yes")
            expect(tab.locator("#send-error")).to_contain_text("No answer")
    draft(tab).press("Enter")
    expect(draft(tab)).to_have_value("")
    assert [each["re"] for each in site.stored("lobby")[2:]] == [1, 2]


@in_browser
def test_a_slash_in_the_empty_box_searches_and_a_second_one_writes(site):
    site.say("lobby", "the port is 8080")
    tab = site.open("#r/lobby")
    draft(tab).click()
    tab.keyboard.type("/port\n")
    expect(tab.locator("#results-summary")).to_have_text("1 match")
    tab.keyboard.press("Escape")
    expect(tab.get_by_role("searchbox")).to_have_value("")
    draft(tab).click()
    tab.keyboard.type("//etc/hosts\n")
    expect(texts(tab)).to_have_text(["the port is 8080", "/etc/hosts"])


@in_browser
def test_the_enter_that_confirms_a_candidate_in_safari_does_not_send(site):
    tab = site.open("#r/lobby")
    draft(tab).fill("日本")
    draft(tab).dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    beats(tab)
    expect(draft(tab)).to_have_value("日本")
    assert site.stored("lobby") == []


@in_browser
def test_an_attachment_outlasts_a_reload_and_keeps_any_name(site):
    tab = site.open("#r/lobby")
    attach(tab, "Makefile", b"all:\n\ttrue\n")
    draft(tab).fill("builds it")
    beats(tab, 1)
    tab.reload()
    expect(tab.locator("#attached")).to_contain_text("Makefile")
    draft(tab).press("Enter")
    with tab.expect_download() as started:
        message(tab, 1).get_by_role("button", name="Download").click()
    assert started.value.suggested_filename == "Makefile"
    assert site.get("/r/lobby/m/1/raw").text == "all:\n\ttrue\n"
    expect(tab.locator("#attached")).to_be_hidden()
