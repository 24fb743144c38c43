"""The team's view: tasks, members and locks."""

from playwright.sync_api import expect

from tests.page.browser import answer_next_question, in_browser


def totals(tab):
    return tab.locator("#totals b")


def counts(waiting=0, ready=0, held=0, read=0, done=0, failed=0, cancelled=0):
    return [str(each) for each in (waiting, ready, held, read, done, failed, cancelled)]


@in_browser
def test_a_task_is_followed_to_its_end_and_can_be_retried_and_cancelled(site):
    tab = site.open("#agents")
    expect(tab.locator("#no-tasks")).to_be_visible()
    site.say("work", "build it", to="builds", tries=1)
    site.say("work", "ship it", to="ships", needs="1")
    [task] = site.get("/inbox/builds/take/w1?format=json").json()["messages"]
    site.advance(125)
    rows = tab.locator("#tasks li")
    expect(rows.locator(".pill")).to_have_text(["held", "waiting"])
    expect(rows.first).to_contain_text("held by w1 · try 1")
    expect(rows.first.locator(".time")).to_have_text("2 min")
    expect(rows.last).to_contain_text("needs 1")

    site.get(f"/inbox/builds/fail/{task['ticket']}/no%20disk")
    expect(totals(tab)).to_have_text(counts(failed=2))
    tab.get_by_role("link", name="failed").click()
    expect(rows.first.locator(".result")).to_contain_text("gave up after 1 try: no disk")
    answer_next_question(tab)
    rows.first.get_by_role("button", name="Retry").click()
    expect(totals(tab)).to_have_text(counts(waiting=1, ready=1))

    tab.get_by_role("link", name="open", exact=True).click()
    expect(rows).to_have_count(2)
    asked = answer_next_question(tab)
    rows.last.get_by_role("button", name="Cancel").click()
    expect(totals(tab)).to_have_text(counts(ready=1, cancelled=1))
    assert "ship it" in asked[0]
    rows.get_by_role("link", name="build it").click()
    expect(tab.locator("#thread .states").first).to_have_text("ready")


@in_browser
def test_every_task_is_counted_and_paged_to_and_a_result_is_no_task(site):
    for start in range(0, 112, 16):
        site.say("work", f"job {start}", to=",".join(f"q{n}" for n in range(start, start + 16)))
    site.say("work", "the result", "q0", re=1)
    site.say("p-plan", "unlisted job", to="q0")
    site.say("p-other", "not mine to see", to="q0")
    tab = site.open("#r/p-plan")
    site.open("#agents", tab)
    expect(totals(tab)).to_have_text(counts(ready=112, done=1))
    expect(tab.locator("#unlisted-tasks .title")).to_have_text(["unlisted job"])
    for first in ("q51", "q101"):
        tab.get_by_role("button", name="Later tasks").click()
        expect(tab.locator("#tasks li").first).to_contain_text(f"to {first}")
    expect(tab.locator("#tasks li")).to_have_count(11)
    tab.get_by_role("button", name="Earlier tasks").click()
    expect(tab.locator("#tasks li")).to_have_count(50)
