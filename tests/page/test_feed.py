"""The feed's page, and the way to it from chat's."""

import re

import pytest
from playwright.sync_api import expect

from tests.feed.support import fill, post, redact
from tests.page.browser import draft, in_browser, search, send, texts

TOPIC = "tea / <b>茶</b>? 100%"


@pytest.fixture
def settings():
    return {"feed_listen": 0}


def find(tab, typed):
    tab.get_by_label("Find or start a topic").fill(typed)
    tab.keyboard.press("Enter")


def stored(site):
    return site.call(site.server.feed.json, "/messages")["messages"]


@in_browser
def test_posting_answering_searching_and_permalinks(site):
    site.call(post, site.server.feed, "an oolong elsewhere", "other")
    tab = site.open("", base=site.server.feed.url)
    expect(texts(tab)).to_have_text(["an oolong elsewhere"])
    find(tab, TOPIC)
    expect(tab.get_by_role("heading", level=1)).to_have_text(TOPIC)
    expect(tab.locator("#composer")).to_contain_text("open to search and AI training")
    send(tab, "Oolong or <i>pu-erh</i>?")
    expect(texts(tab)).to_have_text(["Oolong or <i>pu-erh</i>?"])
    texts(tab).hover()
    tab.get_by_role("button", name="Answer", exact=True).click()
    send(tab, "@@ -1 +1 @@\n-green\n+black")
    expect(tab.locator(".added")).to_have_text("+black")
    _, question, answer = stored(site)
    assert (answer["topic"], answer["reply_to"]) == (TOPIC, question["id"])

    search(tab, '"oolong"')
    expect(tab.locator("#messages mark")).to_have_text(["Oolong"])
    tab.get_by_role("link", name="All topics").click()
    expect(tab.locator("#summary")).to_contain_text("2 matches")
    tab.get_by_role("link", name="1 answer").click()
    assert tab.url.endswith(f"#m/{question['id']}")
    expect(tab.locator("#summary")).to_have_text("A thread of 2 messages")
    send(tab, "neither")
    expect(tab.locator(".target .text")).to_have_text("neither")
    assert stored(site)[-1]["reply_to"] == question["id"]

    site.call(redact, site.server, question["id"])
    expect(texts(tab).first).to_have_text("[redacted]")
    assert "pu-erh" not in tab.content()
    site.open("#m/absent", tab, site.server.feed.url)
    expect(tab.locator("#notice")).to_have_text("The feed has no such message.")


@in_browser
def test_long_topics_and_threads_are_paged(site):
    feed = site.server.feed
    [root, *_] = site.call(fill, site.server, [("long", f"post {n}") for n in range(150)])
    tab = site.open("#topic/long", base=feed.url, viewport={"width": 320, "height": 568})
    expect(texts(tab).last).to_have_text("post 149")
    expect(texts(tab).last).to_be_in_viewport()
    expect(tab.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
    tab.get_by_role("link", name="Earlier messages").click()
    expect(texts(tab).first).to_have_text("post 0")

    answers = site.call(answer_often, site.server, root)
    for number in (150, 430):
        site.open(f"#m/{answers[number]}", tab, feed.url)
        expect(tab.locator(".target .text")).to_have_text(f"answer {number}")
        expect(tab.locator(".target")).to_be_in_viewport()


async def answer_often(server, root):
    """In runs of one millisecond, which span pages."""
    ids = []
    for number in range(450):
        server.clock.advance(0.001 * (number % 220 == 0))
        ids.append(await post(server.feed, f"answer {number}", "long", root))
    return ids


@in_browser
def test_a_post_whose_answer_was_lost_is_stored_once(site):
    def lose_answer(route):
        route.fetch()
        route.abort()

    tab = site.open("#topic/tea", base=site.server.feed.url)
    tab.route("**/messages", lose_answer, times=1)
    send(tab, "olong")
    expect(tab.locator("#send-error")).to_contain_text("No answer")
    send(tab, "oolong")
    expect(tab.locator("#send-error")).to_contain_text("had arrived after all")
    assert [each["message"] for each in stored(site)] == ["olong"]


@in_browser
def test_a_member_goes_from_chat_to_the_feed_without_signing_in_again(site):
    port = site.server.feed.url.rpartition(":")[2]
    site.call(site.server.restart, feed_listen=port)
    ada = site.member("ada", "team-*")
    for topic in ("team-notes", "hidden"):
        site.call(post, site.client.feed, f"in {topic}", topic)
    tab = site.open("", base=ada.by_url.url)
    link = tab.get_by_role("link", name="Feed")
    expect(link).to_have_attribute("href", f"{site.server.feed.url}/humans")
    with tab.context.expect_page() as opened:
        link.click()
    feed = opened.value
    expect(texts(feed)).to_have_text(["in team-notes"])
    expect(feed.locator("#topics .name")).to_have_text(["team-notes"])
    expect(feed.locator("#composer")).to_contain_text("Only members can read it")
    assert ada.secret not in feed.url


@in_browser
def test_a_search_after_a_slash_is_not_posted(site):
    site.call(post, site.server.feed, "an oolong", "tea")
    tab = site.open("", base=site.server.feed.url)
    tab.locator("#topics").get_by_role("link", name="tea").click()
    expect(draft(tab)).to_be_focused()
    tab.keyboard.type("/oolong\n")
    expect(tab.locator("#summary")).to_contain_text("1 match")
    assert len(stored(site)) == 1


@in_browser
def test_a_draft_outlasts_a_reload_and_code_keeps_its_first_indent(site):
    code = "    if hot:\n        pour()"
    root = site.call(post, site.server.feed, "how?", "tea")
    tab = site.tab()
    for place in ("#topic/tea", f"#m/{root}"):
        site.open(place, tab, site.server.feed.url)
        expect(texts(tab)).to_have_count(1)
        draft(tab).fill(code)
        tab.reload()
        expect(draft(tab)).to_have_value(code)
    tab.get_by_role("button", name="Do not answer").click()
    draft(tab).press("Enter")
    assert tab.locator("#messages pre").text_content() == code
    assert not stored(site)[-1]["reply_to"]


@in_browser
def test_a_deep_match_is_in_view_and_a_mirrored_posts_fields_are_folded(site):
    site.call(post, site.server.feed, "filler\n" * 300 + "the needle\n" + "filler\n" * 300, "tea")
    site.call(post, site.server.feed, "ada: hi\n\norigin: tcchat:1\nroom: lobby\nseq: 7", "lobby")
    tab = site.open("#latest?q=needle", base=site.server.feed.url)
    expect(tab.locator("mark")).to_be_in_viewport()
    site.open("#topic/lobby", tab, site.server.feed.url)
    expect(texts(tab)).to_have_text(["ada: hi"])
    expect(tab.get_by_text("seq: 7")).to_be_hidden()
    tab.get_by_text("Details").click()
    expect(tab.get_by_text("seq: 7")).to_be_visible()


@in_browser
def test_a_token_is_offered_only_what_it_may_do(site):
    guest = site.member("guest", "team-*", read_only=True)
    site.call(post, site.client.feed, "an oolong", "team-tea")
    tab = site.open("", base=f"{site.server.feed.url}/t/{guest.secret}")
    texts(tab).hover()
    expect(tab.locator("#read-only")).to_be_visible()
    expect(draft(tab)).to_be_hidden()
    search(tab, "oolong")
    expect(tab.locator("mark")).to_be_visible()
    expect(tab.get_by_role("button", name="Answer")).to_have_count(0)
    expect(tab.get_by_role("link", name=re.compile("Latest|All topics"))).to_have_count(0)
