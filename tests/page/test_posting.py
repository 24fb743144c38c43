"""Posting, signing, and what happens when the server says no or says nothing."""

import sys
import unicodedata
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tcchat.chat.rules.text import sweep
from tcchat.client.keys import Key
from tests.page.browser import answer_next_question, in_browser, room_link, search, send, texts


@pytest.mark.parametrize("settings", [{"max_body_bytes": 20_000}])
@in_browser
def test_a_post_shows_once_and_a_refused_one_keeps_its_draft(site):
    site.say("lobby", "hello")
    site.say("builds", "green")
    tab = site.open()
    error, nick = tab.locator("#send-error"), tab.get_by_label("Nickname")
    nick.fill("not valid")
    box = send(tab, "a/b?c#d 100%")
    expect(error).to_contain_text("Choose a nickname")
    nick.fill("Operator")
    room_link(tab, "builds").click()
    expect(box).to_have_value("")
    room_link(tab, "lobby").click()
    expect(box).to_have_value("a/b?c#d 100%")
    tab.get_by_role("button", name="Send").click()
    expect(box).to_have_value("")
    expect(texts(tab)).to_have_text(["hello", "a/b?c#d 100%"])
    assert site.stored("lobby")[1]["from"] == "operator"

    send(tab, "😀" * 5001)
    expect(error).to_contain_text("this server takes 19.5 KiB")
    expect(box).to_have_value("😀" * 5001)


@in_browser
def test_a_mirrored_room_warns_before_anyone_posts(site, serve):
    mirror = site.call(serve, feed_listen=0)
    site.call(site.server.restart, bridge_url=mirror.feed.url, bridge_rooms="lobby")
    tab = site.open("#r/lobby")
    expect(tab.get_by_text("permanent public feed")).to_be_visible()
    there = tab.get_by_role("link", name="Read it there").get_attribute("href")
    assert there.startswith(f"{mirror.feed.url}/messages?topic=")
    site.open("#r/builds", tab)
    expect(tab.get_by_text("permanent public feed")).to_be_hidden()


@in_browser
def test_a_key_made_in_the_browser_signs_swept_text_until_it_is_deleted(site):
    tab = site.open("#r/lobby")
    tab.get_by_role("switch", name="Sign").check()
    typed = "\u00a0 two\nlines\u200d|\u202e日本語 😀\ue000 \u3000"
    expect(send(tab, typed)).to_have_value("")
    tab.reload()
    tab.get_by_role("switch").check()
    expect(send(tab, "after a reload")).to_have_value("")
    first, second = site.stored("lobby")
    assert first["text"] == sweep(typed)
    assert site.get("/r/lobby/m/1/raw").text == typed
    assert first["from"] == second["from"]
    expect(tab.locator("#messages .signed")).to_have_count(2)

    tab.get_by_role("switch").check()
    tab.locator("#as-key").click()
    expect(tab.get_by_role("dialog", name="Your key")).to_contain_text(first["from"])
    tab.once("dialog", lambda confirmation: confirmation.accept())
    tab.get_by_role("button", name="Delete key").click()
    expect(tab.get_by_role("switch")).not_to_be_checked()
    site.open("#r/mb-inbox", tab)
    expect(tab.get_by_role("switch")).to_be_checked()
    expect(send(tab, "mail")).to_have_value("")
    assert site.stored("mb-inbox")[0]["from"] != first["from"]


@in_browser
def test_the_sweep_agrees_with_the_servers_on_every_character(site):
    replaced, trimmed = site.open().evaluate("""async () => {
        const { sweep } = await import("./humans/rules.js");
        const replaced = [], trimmed = [];
        for (let code = 0; code <= 0x10ffff; code++) {
            const character = String.fromCodePoint(code);
            if (sweep(`a${character}a`) !== `a${character}a`) replaced.push(code);
            if (!sweep(character)) trimmed.push(code);
        }
        return [replaced.join(), trimmed.join()];
    }""")
    replaced, trimmed = ({int(code) for code in each.split(",")} for each in (replaced, trimmed))
    # A browser may know characters that Python does not. Sweeping those too breaks no signature,
    # since the page sends the text that it signed.
    for code in range(sys.maxunicode + 1):
        if unicodedata.category(character := chr(code)) != "Cn":
            assert (code in replaced) == (sweep(f"a{character}a") != f"a{character}a"), code
            assert (code in trimmed) == (not sweep(character)), code


@pytest.mark.parametrize("room", ["lobby", "mb-signed"])
@in_browser
def test_a_post_whose_answer_was_lost_is_stored_once(site, room):
    def lose_answer(route):
        site.post(f"/r/{room}", **route.request.post_data_json)
        route.abort()

    tab = site.open(f"#r/{room}")
    tab.route(f"**/r/{room}?format=json", lose_answer, times=1)
    box = send(tab, "only once")
    expect(tab.locator("#send-error")).to_contain_text("No answer")
    box.press("Enter")
    expect(box).to_have_value("")
    assert [each["text"] for each in site.stored(room)] == ["only once"]


@in_browser
def test_a_post_that_a_proxy_gave_up_on_is_not_called_unsent(site):
    def time_out(route):
        site.post("/r/lobby", **route.request.post_data_json)
        route.fulfill(status=504, body="Gateway Timeout")

    tab = site.open("#r/lobby")
    tab.route("**/r/lobby?format=json", time_out, times=1)
    box = send(tab, "only once")
    expect(tab.locator("#send-error")).to_contain_text("No confirmation")
    box.press("Enter")
    expect(box).to_have_value("")
    assert len(site.stored("lobby")) == 1


@in_browser
def test_the_page_says_when_it_is_offline_and_catches_up_afterwards(site):
    site.say("lobby", "before")
    site.say("builds", "before")
    tab = site.open()
    expect(texts(tab)).to_have_count(1)
    tab.context.set_offline(True)
    expect(tab.locator("#trouble")).to_contain_text("Offline")
    site.say("lobby", "during")
    site.say("builds", "during")
    tab.context.set_offline(False)
    expect(texts(tab)).to_have_text(["before", "during"])
    expect(room_link(tab, "builds").locator(".unread")).to_have_text("1 unread")
    expect(tab.locator("#trouble")).to_be_hidden()

    site.call(site.server.restart, listen=site.server.url.rpartition(":")[2])
    site.say("lobby", "after a restart")
    expect(texts(tab)).to_have_text(["before", "during", "after a restart"])


@pytest.mark.parametrize(("settings", "beat"), [({"rate_read": 60, "rate_write": 1}, None)])
@in_browser
def test_rate_limits_are_explained_and_waited_out(site):
    tab = site.tab()
    tab.clock.install()
    site.open("#r/lobby", tab)
    expect(send(tab, "one")).to_have_value("")
    box = send(tab, "two")
    expect(tab.locator("#send-error")).to_contain_text("Rate limited: the write budget")
    expect(tab.locator("#send-wait")).to_contain_text("You can send again in")
    expect(tab.get_by_role("button", name="Send")).to_be_disabled()

    for _ in range(60):
        site.call(site.server.get, "/rooms")
    search(tab, "one")
    expect(tab.locator("#trouble")).to_contain_text("Rate limited: the read budget")
    expect(tab.locator("#connection")).to_have_text("Rate limited")

    site.advance(60)
    tab.clock.fast_forward(60_000)
    expect(tab.locator("#results-summary")).to_have_text("1 match")
    expect(tab.locator("#send-wait")).to_have_text("You can send it now.")
    box.press("Enter")
    expect(texts(tab)).to_have_text(["one", "two"])


@in_browser
def test_sign_covers_one_message_so_the_answer_to_the_next_reaches_the_inbox(site):
    tab = site.open("#r/lobby")
    tab.get_by_role("switch").check()
    expect(send(tab, "signed")).to_have_value("")
    tab.get_by_label("To", exact=True).fill("bob")
    expect(send(tab, "which port?")).to_have_value("")
    site.say("lobby", "8080", "bob", re=2)
    expect(tab.locator("#inbox-link .unread")).to_have_text("1 pending")


@in_browser
def test_a_key_is_kept_for_good_and_its_saved_copy_signs_elsewhere(site, tmp_path):
    tab = site.tab()
    tab.add_init_script("navigator.storage.persist = async () => (window.persists = true)")
    site.open("#r/lobby", tab)
    tab.get_by_role("switch").check()
    expect(tab.locator("#send-error")).to_contain_text("save a copy")
    assert tab.evaluate("window.persists")
    tab.locator("#as-key").click()
    with tab.expect_download() as started:
        tab.get_by_role("button", name="Save key").click()
    file = tmp_path / "tcchat.key"
    file.write_bytes(Path(started.value.path()).read_bytes())
    file.chmod(0o600)
    did = Key.load(file).did
    expect(tab.locator("#author-name")).to_have_text(did)

    other = site.open("#r/lobby")
    other.get_by_role("switch").check()
    other.locator("#as-key").click()
    answer_next_question(other)
    other.locator("#key-file").set_input_files(file)
    expect(other.locator("#as-key")).to_contain_text(did[-8:])
    expect(send(other, "the same key")).to_have_value("")
    assert site.stored("lobby")[0]["from"] == did


@pytest.mark.parametrize("settings", [{"ephemeral_ttl_seconds": 600}])
@in_browser
def test_the_page_asks_before_it_creates_a_room_that_forgets(site):
    tab = site.open("#r/e-commerce")
    asked = answer_next_question(tab, accept=False)
    box = send(tab, "the plan")
    expect(tab.locator("#send-error")).to_contain_text("Not sent")
    assert "deletes each message after 10 min" in asked[0]
    assert site.stored("e-commerce") == []
    answer_next_question(tab)
    box.press("Enter")
    expect(texts(tab)).to_have_text(["the plan"])
