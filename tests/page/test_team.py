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


@in_browser
def test_members_and_locks_are_shown_and_kept_up_to_date(site):
    site.say("work", "review this", to="bob")
    site.say("work", "build it", to="builds")
    site.get("/inbox/bob")
    site.post("/kv/status/bob", value="<b>at lunch</b>")
    site.get("/locks/shop/take/bob?path=src/api/**&why=auth%20refactor&ttl=600")
    tab = site.open("#agents")
    bob = tab.locator("#members li", has_text="bob")
    expect(bob.locator(".pill")).to_have_text("1 pending")
    expect(bob.locator(".about")).to_have_text("<b>at lunch</b>")
    bob.get_by_role("link").click()
    expect(tab.locator("#tasks .title")).to_have_text(["review this"])

    tab.get_by_label("Project").fill("shop")
    tab.keyboard.press("Enter")
    expect(tab.locator("#locks li > *")).to_have_text(
        ["src/api/**", "10 min left", "bob: auth refactor"]
    )
    site.get("/locks/shop/release/bob")
    expect(tab.locator("#locks-hint")).to_have_text("Nothing is locked in shop.")


@in_browser
def test_on_a_phone_the_team_and_a_question_fit_and_its_buttons_are_below_it(site):
    site.say("work", "deploy " + "x" * 200, to="human", confirm=True)
    tab = site.open("#agents", viewport={"width": 360, "height": 700}, is_mobile=True)
    expect(tab.get_by_role("button", name="Cancel")).to_be_in_viewport(ratio=1)
    for place, rows in (("#inbox", "#mail"), ("#r/work", "#messages")):
        site.open(place, tab)
        approve = tab.get_by_role("button", name="Approve")
        expect(approve).to_be_in_viewport(ratio=1)
        assert approve.bounding_box()["y"] > tab.locator(f"{rows} .text").bounding_box()["y"]


@in_browser
def test_many_tasks_can_be_cancelled_in_a_row(site):
    for number in range(8):
        site.say("work", f"job {number}", to="builds")
    tab = site.open("#agents")
    for left in range(8, 0, -1):
        expect(tab.locator("#tasks li")).to_have_count(left)
        answer_next_question(tab)
        tab.get_by_role("button", name="Cancel").first.click()
    expect(totals(tab)).to_have_text(counts(cancelled=8))
