"""Answering, declining, commenting on and approving what is addressed to the person."""

import pytest
from playwright.sync_api import expect

from tests.page.browser import beats, draft, in_browser, message, press, send, texts


@in_browser
def test_answer_in_the_inbox_goes_to_the_asker_and_not_the_last_to_comment(site):
    site.say("work", "which port?", to="human")
    site.say("work", "I wonder too", "carol", re=1)
    tab = site.open("#inbox")
    press(tab, "Answer")
    expect(tab.locator("#thread .text")).to_have_count(2)
    send(tab, "8080")
    outcome = tab.locator("#thread .outcome")
    expect(outcome.locator(".text")).to_have_text("8080")
    expect(outcome.locator(".pill")).to_have_text("outcome: done for human")
    assert site.states("work", 1) == {"human": "done"}
    expect(tab.locator("#thread").get_by_role("button", name="Decline")).to_have_count(0)


@in_browser
def test_do_not_answer_sends_no_answer(site):
    site.say("work", "which port?", to="human")
    tab = site.open("#r/work/1/thread")
    press(tab, "Do not answer")
    beats(tab)
    send(tab, "lunch, anyone?")
    expect(texts(tab).last).to_have_text("lunch, anyone?")
    expect(texts(tab).last).to_be_visible()
    assert "re" not in site.stored("work")[-1]
    assert site.states("work", 1) == {"human": "ready"}


@in_browser
def test_a_comment_ends_nothing_and_declining_fails_the_task(site):
    site.say("work", "review this?", to="human")
    site.say("work", "and this?", to="carol")
    tab = site.open("#r/work")
    expect(message(tab, 1).locator(".actions button")).to_have_text(
        ["Answer", "Decline", "Comment"]
    )
    expect(message(tab, 2).locator(".actions button")).to_have_text(["Answer"])
    press(message(tab, 1), "Comment")
    send(tab, "after lunch")
    expect(message(tab, 3).locator(".pill")).to_have_text("comment")
    assert site.states("work", 1) == {"human": "ready"}
    press(message(tab, 1), "Decline")
    draft(tab).press("Enter")
    expect(message(tab, 1).locator(".states")).to_have_text("failed")
    assert site.states("work", 1) == {"human": "failed"}


@in_browser
def test_only_approve_approves_even_when_it_is_signed(site):
    ada = site.member("ada")
    site.say("work", "deploy?", to="approvers", confirm=True, trust="ada")
    tab = site.open("#r/work/1/thread", base=ada.by_url.url)
    expect(tab.locator("#answering")).to_contain_text("Commenting on ~planner: deploy?")
    send(tab, "no, wait")
    expect(tab.locator("#thread .text")).to_have_count(2)
    expect(tab.locator("#thread .via").first).to_have_text("via operator")
    assert site.states("work", 1) == {"approvers": "ready"}
    press(tab.locator("#thread"), "Approve")
    tab.get_by_role("switch").check()
    draft(tab).press("Enter")
    expect(tab.locator("#thread .outcome .badge")).to_have_text("signed")
    assert site.states("work", 1) == {"approvers": "done"}


@in_browser
def test_large_logs_are_folded_in_the_inbox_and_never_fetched_whole(site):
    for number in range(4):
        log = f"\x1b[1;31mFAILED\x1b[0m run {number}\n" * 4000
        site.say("ci", f"run-{number}.log", to="human", body=log)
    tab, sizes = site.tab(), []
    tab.on(
        "response", lambda response: sizes.append(int(response.headers.get("content-length", 0)))
    )
    site.open("#inbox", tab)
    expect(tab.locator("#mail pre")).to_have_count(4)
    assert tab.locator("#mail pre").first.text_content() == "\n".join(["FAILED run 0"] * 6)
    site.say("ci", "one more", to="human")
    expect(tab.locator("#mail li")).to_have_count(5)
    assert max(sizes) < len(log)
    assert sum("/previews" in request.url for request in site.requests) == 1


@pytest.mark.parametrize("place", ["#inbox", "#r/work", "#r/work/1/thread"])
@in_browser
def test_a_question_that_another_task_needs_is_approved_and_not_answered(site, place):
    site.say("work", "is the plan sound?", to="human")
    site.say("work", "carry it out", to="builds", needs="1")
    tab = site.open(place)
    tab.locator("main .scroller:not([inert])").get_by_role("button", name="Approve").click()
    expect(tab.locator("#answering")).to_contain_text("Approving")
    draft(tab).press("Enter")
    expect(tab.locator("#answering")).not_to_contain_text("Approving")
    assert site.states("work", 2) == {"builds": "ready"}
