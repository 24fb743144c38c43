"""Browser notifications, from a tab that nobody is looking at."""

from playwright.sync_api import expect

from tests.page.browser import beats, in_browser, press, set_hidden

# A headless browser neither asks for leave nor shows a notice.
NOTIFICATIONS = """window.notices = [];
window.Notification = class extends EventTarget {
    static permission = "default";
    static async requestPermission() { return (this.permission = "granted") }
    constructor(title, { body }) { super(); notices.push(Object.assign(this, { title, body })) }
    close() {}
}"""


def allowed(site, fragment=""):
    tab = site.tab()
    tab.add_init_script(NOTIFICATIONS)
    tab.clock.install()
    site.open(fragment, tab)
    tab.locator("#inbox-link").click()
    with tab.expect_request_finished(lambda request: "/inbox/human?limit=200" in request.url):
        press(tab, "Notify me")
    beats(tab)
    return tab


def notices(tab, count):
    """Let the tab's own slow timer run until it has shown this many, and once more."""
    script = "notices.map(({ title, body }) => [title, body ?? ''])"
    for _ in range(100):
        shown = tab.evaluate(script)
        tab.clock.fast_forward(20_000)
        tab.wait_for_timeout(100)
        if len(shown) >= count:
            break
    return tab.evaluate(script)


@in_browser
def test_a_tab_in_the_background_tells_of_new_mail_once(site):
    site.say("work", "from before", to="human")
    tab = allowed(site, "#r/p-secret")
    set_hidden(tab, True)
    site.say("work", "deploy?", to="human")
    site.say("work", "on it", to="human", act="fyi")
    first = ["~planner in work", "deploy?"]
    assert notices(tab, 1) == [first]
    expect(tab).to_have_title("(2) Inbox · tcchat")

    site.post(
        "/r/p-secret/batch", messages=[{"from": "bob", "text": n, "to": "human"} for n in "ab"]
    )
    assert notices(tab, 2) == [first, ["~bob in an unlisted room, and 1 more message", ""]]
    tab.evaluate("notices[0].dispatchEvent(new Event('click'))")
    expect(tab.locator("#thread .text")).to_have_text(["deploy?"])


@in_browser
def test_it_tells_only_someone_who_is_elsewhere_and_has_not_turned_it_off(site):
    tab = allowed(site)
    site.say("work", "seen as it came", to="human")
    expect(tab.locator("#mail li")).to_have_count(1)
    beats(tab)
    tab.evaluate("() => { document.hasFocus = () => false }")
    site.say("work", "behind another window", to="human")
    assert notices(tab, 1) == [["~planner in work", "behind another window"]]
    press(tab, "Notifying")
    site.say("work", "not wanted", to="human")
    expect(tab.locator("#mail li")).to_have_count(3)
    beats(tab)
    assert len(notices(tab, 1)) == 1


@in_browser
def test_mail_at_the_end_of_a_long_inbox_is_told_of(site):
    for start in (0, 100):
        old = [{"from": "bob", "text": f"old {start + n}", "to": "human"} for n in range(100)]
        site.post("/r/work/batch", messages=old)
    tab = allowed(site)
    set_hidden(tab, True)
    site.say("work", "deploy?", to="human")
    assert notices(tab, 1) == [["201 messages in your inbox", ""]]
