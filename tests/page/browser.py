"""A browser, driven from a thread of its own.

Playwright's sync API and pytest-twisted each switch greenlets, so they must not share a thread. A
test marked `in_browser` runs in the browser's thread while the reactor serves the daemon.
"""

import functools
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect, sync_playwright
from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.internet.threads import blockingCallFromThread

from tcchat.chat.commands import Say
from tests.access.support import issue
from tests.chat.support import fill, submit, submit_each

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-blink-features=WebMCP,WebMCPTesting",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FIREFOX_PREFERENCES = {"network.dns.disabled": True, "network.connectivity-service.enabled": False}
PATIENCE_MS = 20_000


class Browser:
    def __init__(self, path):
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(self._launch, path).result()

    def _launch(self, path):
        expect.set_options(timeout=PATIENCE_MS)
        self._playwright = sync_playwright().start()
        if "firefox" in path:
            options = {"channel": "moz-firefox", "firefox_user_prefs": FIREFOX_PREFERENCES}
            self.driven = self._playwright.firefox.launch(executable_path=path, **options)
        else:
            self.driven = self._playwright.chromium.launch(executable_path=path, args=FLAGS)

    async def run(self, function):
        done = Deferred()
        future = self._thread.submit(function)
        future.add_done_callback(lambda _: reactor.callFromThread(done.callback, None))
        await done
        return future.result()

    def close(self):
        self._thread.submit(self.driven.close).result()
        self._thread.submit(self._playwright.stop).result()
        self._thread.shutdown()


class Site:
    """A daemon, and the tabs open on it, as seen from the browser's thread."""

    def __init__(self, browser, server):
        self.browser = browser
        self.server = self.client = server
        self.requests = []
        self._contexts = []
        self._faults = []

    def call(self, function, *arguments, **keywords):
        """Run on the reactor, and wait for the result."""

        async def on_reactor():
            result = function(*arguments, **keywords)
            return await result if hasattr(result, "__await__") else result

        return blockingCallFromThread(reactor, lambda: Deferred.fromCoroutine(on_reactor()))

    def tick(self):
        """The page tells new messages by their times, so the clock must move between steps."""
        self.call(self.server.clock.advance, 0.001)

    def member(self, name, *scopes, **terms):
        """The server turns private, so from now on the test itself acts as a member too."""
        if self.client is self.server:
            self.client = self.call(issue, self.server, "operator")
        return self.call(issue, self.server, name, *scopes, **terms)

    def get(self, path):
        self.tick()
        response = self.call(self.client.get, path)
        assert response.status == 200, response.text
        return response

    def post(self, path, **body):
        self.tick()
        response = self.call(self.client.post, path, body)
        assert response.status == 200, response.text

    def say(self, room, text, nick="planner", **more):
        self.post(f"/r/{room}", **{"from": nick, "text": text}, **more)

    def submit(self, command, *fields):
        self.call(submit, self.server, command, *fields)

    def say_in_each(self, rooms):
        self.tick()
        rows = [(room, "worker", "hello") for room in rooms]
        self.call(submit_each, self.server, Say, rows, may_create=True)

    def fill(self, room, count):
        self.tick()
        self.call(fill, self.server, room, count, "job {}", "worker")

    def advance(self, seconds):
        self.call(self.server.advance, seconds)

    def stored(self, room):
        return self.get(f"/r/{room}?format=json").json()["messages"]

    def states(self, room, seq):
        return self.get(f"/r/{room}/m/{seq}?format=json").json()["states"]

    def tab(self, **options):
        """A blank tab in a browser profile of its own."""
        context = self.browser.driven.new_context(locale="en-GB", **options)
        self._contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda request: self.requests.append(request))
        context.on("weberror", lambda event: self._faults.append(event.error))
        context.on("console", self._note_console)
        return context.new_page()

    def second_tab(self, first, fragment=""):
        return self.open(fragment, first.context.new_page())

    def open(self, fragment="", tab=None, base=None, **options):
        tab = tab or self.tab(**options)
        self.tick()
        tab.goto(f"{base or self.server.url}/humans{fragment}")
        expect(tab.locator("#connection")).to_have_text("Live")
        return tab

    def _note_console(self, message):
        # A refused request is the page's to handle. Any other error, such as a breach of the
        # content policy, is a fault.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self._faults.append(message.text)

    def run(self, test):
        try:
            test()
        finally:
            for context in self._contexts:
                context.close()
        assert not self._faults, self._faults


def in_browser(test):
    @functools.wraps(test)
    async def run(site, **others):
        await site.browser.run(lambda: site.run(lambda: test(site, **others)))

    return run


def texts(tab):
    return tab.locator("#messages .text")


def message(tab, seq):
    return tab.locator(f'#messages [data-seq="{seq}"]')


def seqs(tab):
    return tab.locator("#messages li").evaluate_all("rows => rows.map(row => +row.dataset.seq)")


def room_link(tab, name):
    return tab.locator(f'#sidebar a.place[href="#r/{name}"]')


def unread(tab, name):
    return room_link(tab, name).locator(".unread")


def draft(tab):
    return tab.get_by_role("textbox", name="Message")


def beats(tab, count=2):
    """Wait until the page has acted on a look at the server that began after now."""
    for _ in range(count):
        with tab.expect_request("**/heads?*"):
            pass


def send(tab, text):
    box = draft(tab)
    box.fill(text)
    box.press("Enter")
    return box


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def search(tab, query):
    box = tab.get_by_role("searchbox")
    box.fill(query)
    box.press("Enter")


def attach(tab, name, data):
    tab.locator("#file").set_input_files({"name": name, "mimeType": "text/html", "buffer": data})


def set_hidden(tab, hidden):
    """A headless tab is never in the background. Saying it again makes the page look at once."""
    script = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    with tab.expect_response("**/heads?*"):
        tab.evaluate(script, hidden)


def answer_next_question(tab, accept=True):
    """Return a list that will hold the words of the browser's next confirmation."""
    asked = []

    def answer(dialog):
        asked.append(dialog.message)
        dialog.accept() if accept else dialog.dismiss()

    tab.once("dialog", answer)
    return asked


def saved(tab):
    return tab.evaluate("JSON.stringify([localStorage, sessionStorage])")
