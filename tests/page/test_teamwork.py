"""Signing in, the inbox, threads, and files."""

from pathlib import Path

from playwright.sync_api import expect

from tests.access.support import revoke
from tests.page.browser import attach, draft, in_browser, message, room_link, send, texts

DIFF = "--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@\n select 1;\n--- <b>old</b>\n+-- new\n"


@in_browser
def test_a_members_link_signs_in_and_leaves_the_address_bar(site):
    ada = site.member("ada")
    site.say("lobby", "members only")
    tab = site.tab()
    tab.goto(f"{site.server.url}/humans#r/lobby")
    dialog = tab.get_by_role("dialog", name="Sign in")
    expect(dialog).to_contain_text("This server is private")
    dialog.get_by_label("Your link or token").fill("tcc_" + "x" * 24)
    tab.keyboard.press("Enter")
    expect(dialog).to_contain_text("This token is wrong")

    site.open("#r/lobby", tab, ada.by_url.url)
    assert tab.url == f"{site.server.url}/humans#r/lobby"
    site.requests.clear()
    tab.reload()
    send(tab, "hello")
    expect(message(tab, 2).locator(".who")).to_have_text("ada verified")
    assert not [request for request in site.requests if ada.secret in request.url]
    assert ada.secret not in tab.content()

    tab.get_by_role("button", name="ada").first.click()
    tab.get_by_role("button", name="Sign out").click()
    expect(dialog).to_be_visible()
    assert ada.secret not in tab.evaluate("JSON.stringify(localStorage)")
    dialog.get_by_label("Your link or token").fill(f"{ada.by_url.url}/humans")
    tab.keyboard.press("Enter")
    expect(texts(tab)).to_have_count(2)
    site.call(revoke, site.server, "ada")
    expect(dialog).to_contain_text("expired or been revoked")
    expect(tab.get_by_text("members only")).to_be_hidden()


@in_browser
def test_a_scoped_read_only_member_sees_only_their_part(site):
    guest = site.member("guest", "team-*", "p-team-[ab]", read_only=True)
    for room in ("team-a", "hidden"):
        site.say(room, f"work in {room}", to="builds,guest")
    tab = site.open("", base=guest.by_url.url)
    expect(tab.locator("#lists .name")).to_have_text(["team-a"])
    expect(tab.locator("#read-only")).to_have_text("Your token can read, but not post.")
    site.open("#r/p-team-c", tab)
    expect(tab.locator("#room-notice")).to_contain_text("outside your token's scope")
    site.open("#r/p-team-a", tab)
    expect(room_link(tab, "p-team-a")).to_be_visible()
    site.open("#agents", tab)
    expect(tab.locator("#tasks .title")).to_have_text(["work in team-a"] * 2)
    site.open("#inbox", tab)
    expect(tab.locator("#mail").get_by_role("button")).to_have_text(["~planner", "Done"])
    tab.get_by_role("button", name="Done").click()
    expect(tab.locator("#empty-inbox")).to_be_visible()
    expect(tab.locator("#connection")).to_have_text("Live")
    site.open("#kv", tab)
    expect(tab.locator("#notes-intro")).to_be_visible()
    expect(tab.locator("#notes-intro").get_by_role("link")).to_have_count(0)


@in_browser
def test_asking_answering_and_the_inbox(site):
    tab = site.open("#r/p-review")
    tab.get_by_label("To", exact=True).fill("@Bob, builds")
    send(tab, "which port?")
    expect(message(tab, 1).locator(".to")).to_have_text("to bob, builds")
    site.say("p-review", "8080, or 9000?", "bob", re=1)
    site.say("lobby", "for you", "carol", to="human")
    expect(message(tab, 2).locator(".answers-to")).to_have_text("~human: which port?")
    expect(tab.locator("#inbox-link .unread")).to_have_text("2 pending")

    tab.locator("#inbox-link").click()
    expect(tab.locator("#mail .text")).to_have_text(["8080, or 9000?", "for you"])
    tab.get_by_role("button", name="Done").last.click()
    expect(tab.locator("#mail li")).to_have_count(1)
    tab.get_by_role("button", name="Answer").click()
    expect(tab.locator("#answering")).to_contain_text("~bob")
    send(tab, "8080")
    expect(tab.locator("#thread .text")).to_have_text(["8080, or 9000?", "8080"])
    expect(tab.locator("#inbox-link .unread")).to_be_hidden()
    [answer] = site.get("/inbox/bob?r=p-review&format=json").json()["messages"]
    assert (answer["text"], answer["re"]) == ("8080", 2)

    tab.get_by_role("button", name="Close thread").click()
    tab.get_by_role("switch").check()
    message(tab, 1).hover()
    message(tab, 1).get_by_role("button", name="Answer").click()
    expect(send(tab, "signed, too")).to_have_value("")
    assert {"sig2", "re"} <= set(site.stored("p-review")[-1])
    site.say("p-review", "unrelated")
    message(tab, 1).get_by_role("link", name="3 answers").click()
    site.say("p-review", "thanks", "bob", re=3)
    expect(tab.locator("#thread-summary")).to_have_text("Thread: 4 answers")


@in_browser
def test_files_are_attached_read_and_downloaded(site):
    tab = site.open("#r/lobby")
    attach(tab, "fix.diff", DIFF.encode())
    send(tab, "please check")
    expect(message(tab, 1).locator(".text")).to_have_text("please check")
    expect(message(tab, 1).locator(".removed")).to_have_text("--- <b>old</b>")
    added = message(tab, 1).locator(".added")
    expect(added).to_have_text("+-- new")
    colours = message(tab, 1).locator(".line:nth-last-child(-n + 3)")
    assert len(set(colours.evaluate_all("all => all.map(e => getComputedStyle(e).color)"))) == 3

    attach(tab, "huge.bin", b"x" * (2**20 + 1))
    expect(tab.locator("#send-error")).to_contain_text("this server takes 1 MiB")
    binary = bytes(range(256)) * 1000
    tab.get_by_role("switch").check()
    attach(tab, "core dump.bin", binary)
    draft(tab).press("Enter")
    with tab.expect_download() as started:
        message(tab, 2).get_by_role("button", name="Download").click()
    assert started.value.suggested_filename == "core dump.bin"
    assert Path(started.value.path()).read_bytes() == binary
    expect(message(tab, 2).locator(".badge")).to_have_text("signed")

    log = "".join(f"<script>{number}</script>\n" for number in range(2000))
    site.say("lobby", "the log", body=log)
    message(tab, 3).get_by_role("button", name="Show all").click()
    expect(message(tab, 3).locator("pre")).to_contain_text("<script>1999</script>")


@in_browser
def test_what_a_token_writes_under_a_free_nick_or_to_a_note_names_that_token(site):
    ada = site.member("ada")
    site.say("lobby", "hello", "bot")
    site.post("/kv/plan/next", value="ship")
    site.get("/locks/shop/take/bot?path=README.md")
    tab = site.open("#r/lobby", base=ada.by_url.url)
    expect(message(tab, 1).locator(".who")).to_have_text("~bot via operator")
    site.open("#kv/plan", tab)
    expect(tab.locator("#note-list .about")).to_contain_text("via operator")
    site.open("#agents", tab)
    tab.get_by_label("Project").fill("shop")
    tab.keyboard.press("Enter")
    expect(tab.locator("#locks .about")).to_have_text("bot, via operator")
