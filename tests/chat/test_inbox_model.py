"""The model test again, with tasks, their answers and workers among its commands."""

from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule
from msgspec.structs import replace

from tcchat.chat.commands import AddToken, Clear, Fail, Reap, Redact, Renew, Say, SetLimits, Take
from tcchat.chat.rules.addressing import Address
from tcchat.chat.store.limits import SETTING_OF
from tcchat.tokens import Token, digest_of
from tests.chat import test_store_model as base
from tests.chat.inbox_invariants import INBOXES, KEY, SCOPES, WORKERS, InboxInvariants, selection
from tests.chat.inbox_model import Author
from tests.chat.model import DAY, IDLE, Refused
from tests.chat.sending_model import INBOX_BYTES, INBOX_MESSAGES, THREAD_DEPTH, SendingModel
from tests.chat.test_store_model import body_of, rarely, retry_ids, rooms

MUST_HAPPEN = {
    *("taken", "taken again", "taken after its ring", "taken after its needs", "renewed"),
    *("taken with a proof", "reserved for another", "given back", "given up", "finished"),
    *("stale", "stale after a cancel", "lease ended", "lease outlasted downtime", "delay ended"),
    *("done by re", "done by done", "failed by fail", "cancelled by cancel", "waiting by retry"),
    *("answered by trust", "answered by a key", "asked a key", "outcome past the depth"),
    *(f"comment: {why}" for why in ("fyi", "bystander", "held", "ended", "unmet", "confirm")),
    *("need met", "lost", "lost down a chain", "outcome shared", "reopened with its need"),
    *("not reopened", "redacted, so not reopened", "answer kept after its ring"),
    *("follow-up left for later", "follow-up resumed"),
    *("read", "not cleared", "read by sender", "mail cleared", "mail answered"),
    *("mail was over its share", "mail made way for history", "forgotten with its message"),
    *("expired", "idle", "ended after its room", "dropped"),
    *("cancelled by redaction", "redacted while kept"),
}
MUST_BE_REFUSED = {
    *("no task", "too deep", "delay too long", "nobody is asked", "inbox full", "it cannot run"),
    *("all inboxes full", "ticket without a proof", "not the addressee", "not answerable"),
    *("a stranger's cancel", "a stranger's retry", "nothing to cancel", "nothing to retry"),
    *("need is no task", "need has failed"),
}

ANN, BOB, TOM = Author("ann"), Author("bob"), Author("tom", "tom")
"""Only tom has a token."""

inboxes, workers = st.sampled_from(INBOXES), st.sampled_from(WORKERS)
askers = st.sampled_from([ANN, ANN, TOM, Author(KEY), Author("anon"), BOB])
authors = st.sampled_from(
    [BOB, BOB, ANN, TOM, Author("w1"), Author("bob", "tom"), Author(KEY), Author(KEY, "tom")]
)
recipients = st.sampled_from(
    [("bob",), ("bob",), ("bob", "p-box"), ("ann", "bob", "ann"), ("tom", "bob")]
)
trusts = st.sampled_from([(), (), ("tom",), ("tom", KEY)])
proofs = st.sampled_from([(), ("tom",), (KEY,), (KEY, "tom")])
acts = st.sampled_from(["", "", "done", "fail", "cancel", "retry", "fyi"])
texts = st.sampled_from(["t", "t", 'é "re":1', "x" * 250])
bodies = st.sampled_from([b""] * 4 + [b" a\r\n\tb\n", b"\0\xff" * 50])
priorities, tries = st.sampled_from([3, 3, 1, 5]), st.sampled_from([2, 1, 3])
leases = st.sampled_from([1.0, 1.0, 10.0, 2000.0])
backs = st.sampled_from([0, 0, 0, 1, 2, 5])
"""This is how far from the newest of something to reach."""
tasks = st.builds(
    Address,
    to=recipients,
    priority=priorities,
    tries=tries,
    confirm=st.booleans(),
    delay=st.sampled_from([0, 0, 0, 1, 10]),
    trust=trusts,
)
uses = st.sampled_from(
    [
        "lapse",
        "lapse",
        "fail",
        "fail",
        "renew",
        "finish",
        "finish",
        "answer",
        "cancel",
        "outage",
        "clear",
    ]
)
JOB = {"room": rooms, "to": recipients, "tries": tries, "lease": leases, "trust": trusts}
JOB["steps"] = st.lists(uses, min_size=1, max_size=3)
shapes = st.sampled_from([[[0], [1]], [[0], [0], [1, 2]], [[], [0, 1], [2]], [[0], [0, 1]]])
"""After a plan's first task, each needs those with these indexes."""
turns = st.sampled_from(["", "done", "fail", "cancel", "retry", "retry", "work", "tick", "redact"])
PLAN = {"room": rooms, "shape": shapes, "askers": st.lists(askers, min_size=1, max_size=2)}
PLAN["turns"] = st.lists(st.tuples(turns, st.sampled_from([0, 0, 0, 1, 2])), max_size=5)
PLAN["opening"] = st.sampled_from(["done", "fail", "cancel", "fail retry", "cancel redact retry"])
ASK = {"room": rooms, "asker": askers, "address": tasks, "is_read": st.booleans()}
ASK["answers"] = st.lists(st.tuples(authors, acts), min_size=3, max_size=6)
TALK = {"room": rooms, "pair": st.tuples(askers, authors)}
TALK["asks"] = st.lists(st.booleans(), min_size=4, max_size=5)
caps = st.sampled_from([(700, 1300), (1800, 2600), (3000, 6000)])
"""In small rooms tasks outlive their rings, and in large ones they last to be retried."""
has_tickets = precondition(lambda self: self.tickets)
has_tasks = precondition(lambda self: self.model.tasks)
has_sent = precondition(lambda self: self.model.sent)


def pick(items, back):
    return list(items)[-1 - back % len(items)]


class InboxesAgainstModel(InboxInvariants):
    new_model = SendingModel

    def __init__(self, database, seen, monkeypatch):
        super().__init__(database)
        self.model.seen, self.monkeypatch = seen, monkeypatch
        self.tickets = {}
        """This has every ticket ever given, good or not: the model's, and the store's."""

    @initialize(
        caps=caps,
        pace=st.sampled_from([1, 200]),
        plan=st.fixed_dictionaries(PLAN),
        ask=st.fixed_dictionaries(ASK),
        talk=st.fixed_dictionaries(TALK),
        job=st.fixed_dictionaries(JOB),
    )
    def begin(self, caps, pace, plan, ask, talk, job):
        """At the slow pace, other commands come between those of one follow-up."""
        self.monkeypatch.setattr("tcchat.chat.commands.outcomes._PROMPT_STEPS", pace)
        self.model.pace = pace
        self.model.room_bytes, self.model.all_room_bytes = caps
        limits = replace(base.LIMITS, room_bytes=caps[0], room_bytes_total=caps[1])
        limits.inbox_messages, limits.inbox_bytes = INBOX_MESSAGES, INBOX_BYTES
        limits.thread_depth = THREAD_DEPTH
        self.apply(AddToken(self.now, Token("tom", digest_of(b"secret"))))
        self.apply(SetLimits(self.now, limits, tuple(SETTING_OF.values())))
        self.plan(**plan)
        self.ask(**ask)
        self.answer_each_other(**talk)
        self.work(**job)

    def write(self, command, *rest):
        if super().write(command, *rest) and getattr(command, "address", None):
            self.model.follow_up_promptly()

    def post(self, room, author, address, text="t", body=b"", id=None, ticket=None):
        signature = signed = None
        if author.name == KEY:
            terms = address.to, address.re, address.terms
            signature, signed = self.sign(KEY, 1, room, text, body, *terms)
        parts = body_of(body), address, self.tickets.get(ticket), author == TOM, author.token
        self.write(
            Say(self.now, room, signature or author.name, text, id, False, True, *parts),
            ("done", ticket) if ticket else (room, author.name, id),
            (text, body, signed and signed[0], replace(address, is_ask=False)),
            lambda: self.model.send(room, author, text, signed, body, address, ticket),
        )

    def redact(self, room, seq):
        self.agree(Redact(self.now, room, seq), lambda: self.model.redact(room, seq))

    # Sending and answering

    @rule(
        room=rooms,
        author=askers,
        address=tasks | st.builds(Address, recipients, act=st.just("fyi")),
        text=texts,
        body=bodies,
        id=retry_ids,
        copies=st.sampled_from([1, 1, 2, 5]),
    )
    def send(self, room, author, address, text, body, id, copies):
        for _ in range(copies):
            self.post(room, author, address, text, body, id)

    @has_sent
    @rule(backs=st.lists(backs, min_size=1, max_size=2), author=askers, address=tasks)
    def send_with_needs(self, backs, author, address):
        keys = [pick(self.model.sent, back) for back in backs]
        self.post(keys[0][0], author, replace(address, needs=tuple(str(seq) for _, seq in keys)))

    @rule(
        room=rooms,
        author=authors,
        body=bodies,
        back=st.integers(-1, 3),
        to=st.just(()) | recipients,
        act=acts,
    )
    def answer_anything(self, room, author, body, back, to, act):
        seq = max(1, self.model.rooms[room].head - back)
        self.post(room, author, Address(to, seq, act=act), body=body)

    @has_tasks
    @rule(
        back=backs,
        answers=st.lists(st.tuples(authors, acts), min_size=1, max_size=4),
        to=st.sampled_from([(), (), (), ("bob",)]),
        id=retry_ids,
    )
    def answer_a_task(self, back, answers, to, id):
        room, seq = pick(self.model.tasks, back)
        for author, act in answers:
            self.post(room, author, Address(to, seq, act=act), id=id)

    @rule(**TALK)
    def answer_each_other(self, room, pair, asks):
        self.post(room, pair[1], Address(("bob",)))
        for turn, is_ask in enumerate(asks):
            address = Address(re=self.model.rooms[room].head or 1, is_ask=is_ask)
            self.post(room, pair[turn % 2], address)

    @rule(**ASK)
    def ask(self, room, asker, address, is_read, answers):
        """Single rules seldom answer a task while it is still open."""
        self.post(room, asker, address)
        seq = self.model.rooms[room].head or 1
        if is_read:
            self.clear_keys("bob", [(room, seq)])
        for author, act in answers:
            self.post(room, author, Address(re=seq, act=act))
        self.clear_keys(asker.name, [(room, seq + 1)])
        self.post(room, asker, Address(("ann",), needs=(str(seq),), delay=1))
        self.post(room, ANN, Address(re=self.model.rooms[room].head or 1))
        self.tick(1, reaps=True)

    @rule(**PLAN)
    def plan(self, room, shape, askers, opening, turns):
        """Single rules seldom build a plan, fail a step of it and then retry that."""
        seqs = []
        for index, needs in enumerate([[], *shape]):
            address = Address(("bob",), tries=1, needs=tuple(str(seqs[each]) for each in needs))
            self.post(room, askers[index % len(askers)], address)
            seqs.append(self.model.rooms[room].head or 1)
        for turn, index in [*((turn, 0) for turn in opening.split()), *turns]:
            if turn == "work":
                self.use_a_ticket("finish", 1.0)
            elif turn == "tick":
                self.tick(1, reaps=True)
            elif turn == "redact":
                self.redact(room, seqs[index + 1 - len(seqs)])
            else:
                author = askers[0] if turn in ("cancel", "retry") else BOB
                self.post(room, author, Address(re=seqs[index], act=turn))

    @has_sent
    @rule(inbox=inboxes, backs=st.lists(backs, min_size=1, max_size=2))
    def clear(self, inbox, backs):
        self.clear_keys(inbox, [*(pick(self.model.sent, back) for back in backs), ("a", 99)])

    def clear_keys(self, inbox, keys):
        staying, expected = self.agree(
            Clear(self.now, inbox, keys), lambda: self.model.clear(inbox, keys)
        )
        assert [(room, seq, state.word) for room, seq, state in staying] == expected

    @precondition(lambda self: self.model.addressed)
    @rule(back=backs, redacts=st.booleans())
    def push_out_of_its_ring(self, back, redacts):
        room, seq = pick(self.model.addressed, back)
        self.say(room, "x" * (self.model.room_bytes - 100), b"", None, False, False)
        if redacts:
            self.redact(room, seq)

    # Working

    @rule(
        inbox=inboxes,
        worker=workers,
        scope=st.sampled_from(SCOPES),
        lease=leases,
        limit=st.sampled_from([1, 3]),
        max_bytes=st.sampled_from([1, 200, 10_000]),
        id=retry_ids,
        proofs=proofs,
    )
    def take(self, inbox, worker, scope, lease, limit, max_bytes, id, proofs):
        terms, model = (inbox, worker, scope, lease, limit, max_bytes), self.model

        def expect():
            key = "take", inbox, worker, id
            if key in model.receipts and model.uptime - model.receipts[key][3] < DAY:
                return model.once(key, scope, None)[0]
            tickets = model.take(*terms, proofs)
            # A take that found nothing may be repeated until it does.
            return model.once(key, scope, lambda: tickets)[0] if tickets else []

        secret = sum(map(len, self.batches)).to_bytes(16)
        take = Take(self.now, *terms[:3], selection(scope), *terms[3:], secret, id, "", proofs)
        given, expected = self.agree(take, expect) or ((), ())
        for real, ticket in zip(given, expected, strict=True):
            if ticket.id is None:
                assert real.id not in {each.id for each in self.tickets}
                ticket.id, self.tickets[ticket] = real.id, real
            assert vars(ticket) == {name: getattr(real, name) for name in vars(ticket)}

    @has_tickets
    @rule(back=backs, text=texts, body=bodies, signs=rarely)
    def finish(self, back, text, body, signs):
        ticket = pick(self.tickets, back)
        author = Author(KEY if signs else ticket.worker)
        self.post(ticket.room, author, Address(re=ticket.seq), text, body, ticket=ticket)

    @has_tickets
    @rule(back=backs, lease=st.none() | leases)
    def renew(self, back, lease):
        ticket = pick(self.tickets, back)
        command = Renew(self.now, ticket.inbox, ticket.id, lease)
        if results := self.agree(command, lambda: self.model.renew(ticket, lease)):
            assert results[0] == (self.tickets[ticket], results[1])

    @has_tickets
    @rule(back=backs, reason=st.sampled_from(["", "it broke"]), delay=st.sampled_from([0, 0, 5]))
    def fail(self, back, reason, delay):
        ticket, model = pick(self.tickets, back), self.model

        def expect():
            return model.once(("fail", ticket), None, lambda: model.fail(ticket, reason, delay))[0]

        command = Fail(self.now, ticket.inbox, ticket.id, reason, delay)
        if results := self.agree(command, expect):
            assert results[0] == results[1]

    @has_tickets
    @rule(back=backs)
    def use_a_ticket_at_another_inbox(self, back):
        def expect():
            raise Refused(409)

        self.agree(Renew(self.now, "other", pick(self.tickets, back).id, None), expect)

    @rule(**JOB)
    def work(self, room, to, tries, steps, lease, trust):
        """Single rules seldom fall in the order that takes a task through all its tries."""
        self.post(room, ANN, Address(to, tries=tries, trust=trust))
        for step in steps:
            self.use_a_ticket(step, lease)

    def use_a_ticket(self, how, lease):
        self.take("bob", "w1", SCOPES[-1], lease, 1, 1, None, (KEY,))
        if not self.tickets:
            return
        ticket = pick(self.tickets, 0)
        match how:
            case "finish":
                self.finish(0, "t", b"", False)
            case "fail":
                self.fail(0, "it broke", 0)
            case "renew":
                self.renew(0, None)
            case "answer":
                self.post(ticket.room, BOB, Address(re=ticket.seq))
            case "cancel":
                self.post(ticket.room, TOM, Address(re=ticket.seq, act="cancel"))
                self.finish(0, "t", b"", False)
            case "clear":
                self.clear_keys("bob", [(ticket.room, ticket.seq)])
            case "lapse":
                self.tick(1, reaps=False)
            case "outage":
                self.pass_time(9, reaps=True, is_down=True)

    # Time

    @rule(seconds=st.sampled_from([1, 4, 9]), reaps=st.booleans())
    def tick(self, seconds, reaps):
        self.pass_time(seconds, reaps=False, is_down=False)
        if reaps:
            self.model.reap_promptly()
            while self.apply(Reap(self.now, only_prompt=True)):
                pass

    @has_tasks
    @rule(back=backs)
    def neglect_a_task_in_a_busy_room(self, back):
        room, _ = pick(self.model.tasks, back)
        self.pass_time(IDLE, reaps=False, is_down=False)
        self.say(room, "t", b"", None, False, False)
        self.pass_time(1, reaps=True, is_down=False)


def test_inboxes_agree_with_the_model(tmp_path, monkeypatch):
    seen = Counter()
    base.run(lambda database: InboxesAgainstModel(database, seen, monkeypatch), tmp_path)
    print(seen.most_common()[::-1])
    assert (MUST_HAPPEN | {f"refused: {why}" for why in MUST_BE_REFUSED}) - set(+seen) == set()
