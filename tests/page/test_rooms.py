"""The sidebar, and getting about by keyboard and on a phone."""

from playwright.sync_api import expect

from tests.page.browser import in_browser, message, room_link, send, set_hidden, texts


def open_by_name(tab, typed):
    tab.keyboard.press("Control+k")
    tab.keyboard.type(typed)
    tab.keyboard.press("Enter")


@in_browser
def test_unread_counts_rise_live_outlast_a_reload_and_clear_on_reading(site):
    site.say("lobby", "hello")
    site.say("builds", "old")
    tab = site.open()
    unread = room_link(tab, "builds").locator(".unread")
    expect(unread).to_be_hidden()
    site.fill("builds", 2)
    expect(unread).to_have_text("2 unread")
    expect(tab).to_have_title("(2) lobby · tcchat")
    tab.reload()
    expect(unread).to_have_text("2 unread")

    room_link(tab, "builds").click()
    expect(message(tab, 2).locator(".new")).to_be_visible()
    expect(tab).to_have_title("builds · tcchat")
    site.say("fresh", "a new room")
    expect(room_link(tab, "fresh").locator(".unread")).to_have_text("1 unread")


@in_browser
def test_a_tab_in_the_background_gives_up_its_connection_and_reads_nothing(site):
    site.say("lobby", "seen")
    tab = site.open()
    expect(texts(tab)).to_have_count(1)
    site.call(site.server.parked, 1)
    set_hidden(tab, True)
    site.call(site.server.parked, 0)
    site.say("lobby", "unseen")
    set_hidden(tab, True)  # in place of waiting for its next look
    expect(tab).to_have_title("(1) lobby · tcchat")
    set_hidden(tab, False)
    expect(texts(tab)).to_have_text(["seen", "unseen"])
    expect(tab).to_have_title("lobby · tcchat")


@in_browser
def test_every_listed_room_can_be_reached_and_an_unlisted_name_goes_nowhere(site, log_lines):
    site.say_in_each(f"room-{number:02}" for number in range(256))
    site.say("p-secret", "private")
    tab = site.open()
    expect(tab.locator("#listed li")).to_have_count(199)
    tab.get_by_label("Find or open a room").fill("room-00")
    room_link(tab, "room-00").click()
    expect(tab.get_by_role("heading", level=1)).to_have_text("room-00")

    tab.clock.install()
    tab.get_by_label("Find or open a room").fill("p-secret")
    tab.clock.run_for(1000)  # past the delay before a look-up
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text("p-secret")
    send(tab, "reply")
    expect(texts(tab)).to_have_text(["private", "reply"])
    expect(tab).to_have_title("Unlisted room · tcchat")
    site.open("#r/room-55", tab)
    tab.reload()
    tab.get_by_role("button", name="More rooms").click()
    expect(tab.locator("#listed li")).to_have_count(256)

    room_link(tab, "p-secret").click()
    tab.get_by_role("button", name="Forget").click()
    expect(room_link(tab, "p-secret")).to_have_count(0)
    assert "secret" not in tab.evaluate("JSON.stringify(localStorage)")
    assert not any(request.headers.get("referer") for request in site.requests)
    assert not any("q=p-" in request.url for request in site.requests)
    assert "secret" not in "".join(log_lines)


@in_browser
def test_everything_is_in_reach_of_the_keyboard(site):
    site.say("lobby", "hello")
    site.say("builds", "green")
    site.say("builds", "red", nick="tester")
    tab = site.open()
    keys, heading = tab.keyboard, tab.get_by_role("heading", level=1)
    keys.press("Tab")
    keys.press("Enter")
    expect(tab.get_by_role("log")).to_be_focused()

    open_by_name(tab, "BUI")
    expect(room_link(tab, "builds")).to_be_focused()
    keys.press("Enter")
    expect(texts(tab)).to_have_text(["green", "red"])
    keys.type("a/b\n")
    expect(texts(tab)).to_have_text(["green", "red", "a/b"])
    for key in ["Shift+Tab", "Shift+Tab", "ArrowUp", "ArrowUp", "Tab", "Enter"]:
        keys.press(key)
    expect(tab.get_by_role("dialog", name="A nickname")).to_contain_text("tester")
    keys.press("Escape")
    expect(message(tab, 2).locator(".author")).to_be_focused()

    keys.type("/green\n")
    expect(tab.locator("#results-summary")).to_have_text("1 match")
    keys.press("Escape")
    expect(tab.get_by_role("log")).to_be_focused()
    keys.press("Alt+ArrowDown")
    expect(heading).to_have_text("lobby")
    open_by_name(tab, "/r/events?since=1")
    expect(texts(tab)).to_have_text(["created lobby", "created builds"])
    expect(tab.locator("#composer")).to_be_hidden()
    open_by_name(tab, "no such!")
    expect(tab.locator("#find-hint")).to_contain_text("No room matches")


@in_browser
def test_on_a_phone_the_rooms_and_the_conversation_take_turns(site):
    site.say("lobby", "hello")
    site.fill("builds", 40)
    screen = {"width": 320, "height": 568}
    tab = site.open(viewport=screen, is_mobile=True, has_touch=True, color_scheme="dark")
    expect(tab.get_by_role("navigation")).to_be_hidden()
    for _ in range(2):  # the second time, the room is open already
        tab.get_by_role("button", name="Show rooms").tap()
        expect(tab.get_by_role("main")).to_be_hidden()
        room_link(tab, "builds").tap()
        expect(message(tab, 40)).to_be_in_viewport()
    expect(tab.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
    tab.get_by_role("switch").check()
    expect(tab.locator("#as-key")).to_be_visible()
    expect(tab.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
    site.say("builds", "wide " * 9 + "{\n  " + "x" * 300 + "\n}", nick="n" * 48, to="t" * 48)
    expect(message(tab, 41).locator("pre")).to_be_visible()
    assert tab.locator("#timeline").evaluate("log => log.scrollWidth === log.clientWidth")
    site.open("#r/mb-box", tab)
    expect(tab.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
    background = "getComputedStyle(document.body).backgroundColor"
    dark = tab.evaluate(background)
    tab.emulate_media(color_scheme="light")
    assert dark != tab.evaluate(background) == "rgb(255, 255, 255)"


@in_browser
def test_the_finder_opens_only_the_room_that_was_meant(site):
    site.say_in_each(["team-billing", "deploy-plan", *(f"task-{n}" for n in range(1, 221))])
    tab = site.open("#r/lobby")
    heading = tab.get_by_role("heading", level=1)
    open_by_name(tab, "task-9")
    expect(heading).to_have_text("task-9")

    open_by_name(tab, "deploy")
    expect(room_link(tab, "deploy-plan")).to_be_focused()
    expect(heading).to_have_text("task-9")
    tab.get_by_role("link", name="Create deploy").click()
    expect(heading).to_have_text("deploy")

    open_by_name(tab, "billing")
    expect(room_link(tab, "team-billing")).to_be_focused()
    tab.keyboard.press("Enter")
    expect(heading).to_have_text("team-billing")
    expect(texts(tab)).to_have_text(["hello"])


@in_browser
def test_help_explains_signing_and_the_classes_of_room(site):
    tab = site.open()
    tab.get_by_role("button", name="Help").click()
    terms = tab.get_by_role("dialog").locator("dt")
    expect(terms).to_contain_text(["verified", "signed", "p-", "mb-", "d-", "e-"])
    expect(tab.get_by_role("dialog").get_by_role("heading", level=2)).to_be_in_viewport()


@in_browser
def test_part_of_an_unlisted_name_leads_to_that_room(site):
    tab = site.open("#r/p-launch-7f3a")
    site.open("#r/lobby", tab)
    open_by_name(tab, "p-launch")
    expect(room_link(tab, "p-launch-7f3a")).to_be_focused()
    expect(tab.get_by_role("heading", level=1)).to_have_text("lobby")


@in_browser
def test_a_new_room_goes_on_top_once_the_pointer_has_left_the_list(site):
    site.say_in_each(["old", "lobby"])
    tab = site.open()
    room_link(tab, "old").hover()
    site.say("fresh", "hello")
    expect(room_link(tab, "fresh")).to_be_visible()
    tab.get_by_role("heading", level=1).hover()
    expect(tab.locator("#listed .name").first).to_have_text("fresh")
