"""An approval: ada may deploy only once bob says so, and no other reply can pass for that.

    python examples/approval.py

Each would be a program of its own. Here they are two threads, and a rule stands in for bob.
Where nicks cannot be trusted, give bob a token or a key, and ask with `trust=`.
"""

from threading import Thread

from tcchat.client import Client, GaveUp

REQUESTS = ["deploy build 41, whose tests fail?", "deploy build 42?"]


def approve():
    with Client(nick="bob") as bob:
        for _ in REQUESTS:
            [request] = bob.inbox(rooms="deploys", wait=None)
            bob.say("deploys", "let me look", re=request.seq)  # This is only a comment.
            if "fail" in request.text:
                bob.say("deploys", "mend the tests first", re=request.seq, act="fail")
            else:
                bob.say("deploys", "go ahead", re=request.seq, act="done")


approver = Thread(target=approve)
approver.start()

with Client(nick="ada") as ada:
    for request in REQUESTS:
        try:
            print("approved:", ada.ask("deploys", "bob", request, confirm=True).text)
        except GaveUp as refusal:
            print("declined:", refusal)

approver.join()
