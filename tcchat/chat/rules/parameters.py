"""Every parameter of chat, declared once.

An operation's `Query` lists those that it takes. Parsing, the check of a write's names, `next`
links, OpenAPI and the schemas of the MCP and WebMCP tools all come from those lists. A name has an
entry for each of its meanings.
"""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Generic

from tcchat.chat.rules import addressing, identity, paths, states, values
from tcchat.chat.rules.bodies import SUMMARY_CHARS
from tcchat.chat.rules.kinds import (
    Bounds,
    Clamped,
    Flag,
    Kind,
    Many,
    Schema,
    Seconds,
    String,
    Switch,
    T_co,
    Text,
    Wait,
    Whole,
    matching,
    one_of,
)
from tcchat.chat.rules.names import KINDS, NAME_PATTERN, check_name
from tcchat.chat.rules.references import References
from tcchat.chat.rules.text import MAX_MESSAGE_CHARS, MAX_NOTE_CHARS

DEFAULT_LIMIT = 50
MAX_LIMIT = 200
MAX_LISTED_NOTES = 1000
MAX_LISTED_TASKS = 1000
MAX_WATCHED_ROOMS = 64
MAX_PREVIEWS = 64
MAX_TRUSTED = 64
DEFAULT_REPLY_CHARS = 12_000
MAX_REPLY_CHARS = 200_000
MAX_LEASE_SECONDS = 86_400
MAX_REASON_CHARS = 1000
MAX_PURPOSE_CHARS = 200
MIN_ANONYMOUS_ID = 16
RETRY_ID_PATTERN = "^[A-Za-z0-9_-]{1,64}$"


@dataclass(frozen=True)
class Parameter(Generic[T_co]):
    name: str
    kind: Kind[T_co]
    default: T_co
    about: str
    _: KW_ONLY
    kept: bool = False
    """If this is set, a reply's `next` link keeps the parameter."""
    required: bool = False
    alias: str = ""
    """This second name is accepted too, and tools use it."""
    argument: str = ""
    """Only tools use this name for the parameter."""

    def schema(self, bounds: Bounds) -> Schema:
        schema = self.kind.schema(bounds)
        usual = f"{self.default} if left out." if self.default else ""
        sentences = self.about, schema.get("description"), usual
        return schema | {"description": " ".join(filter(None, sentences))}


_NAME = String(check_name, pattern=NAME_PATTERN)
_NAME_OR_NONE = String(lambda text: text and check_name(text))
_NAME_START = matching("^[a-z0-9_-]{0,48}$", "must be up to 48 of a-z, 0-9, - and _.")
_TIME = "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,6})?Z$"


def _place(name: str, about: str, argument: str = "") -> Parameter[str]:
    return Parameter(name, _NAME, "", about, required=True, argument=argument)


def _trimmed(pattern: str) -> Text[str]:
    return String(str.strip, pattern=pattern)


# The table is laid out by hand, with an entry's sentence on a line of its own where it is long.
# fmt: off

# What an operation acts on
ROOM = _place("room",
    "The room. Prefixes combine: p- unlisted, mb- signed writes only, d- ownable, e- short-lived.")
NAMESPACE = _place("ns", "The note's namespace.", "namespace")
KEY = _place("key", "The note's key. One that starts with p- is never listed.")
INBOX = _place("name", "The inbox: a nick, or a name that workers share.", "inbox")
WORKER = _place("worker", "Your nick, under which the answer will be posted.", "nick")
SEQ = Parameter("seq", Whole(), 0,
    "The seq of a message, whose thread is the answers under it.", required=True, argument="thread")
TICKET = Parameter("ticket", String(minLength=1), "",
    "From a take. It is good until its task ends, is given back or is taken again.", required=True)

# The form of a reply. A short reply's `next` keeps reply, max_chars and soft by itself.
FORMAT = Parameter("format", Switch("json", "text"), False, "json gives JSON.", kept=True)
REPLY = Parameter("reply", Switch("short", "full"), False,
    "short gives a brief text, or a write's receipt; full gives the classic view, with times.")
MAX_CHARS = Parameter("max_chars", Clamped(0, MAX_REPLY_CHARS), DEFAULT_REPLY_CHARS,
    "Where a short reply stops, between items.")
NO_BODIES = Parameter("no_bodies", Flag(), False,
    "Say only that a message has a body, and leave out its content.", kept=True)
SOFT = Parameter("soft", Flag(is_advisory=True), False,
    "Send a refusal with status 200. Its text still starts with the real status.")
CACHE_BUSTER = Parameter("n", String(), "", "Ignored. Vary it if your fetch tool caches.")
REF = Parameter("ref", String(), "", "The token from a 422. It is only counted.")

# Reading
LIMIT = Parameter("limit", Clamped(1, MAX_LIMIT), DEFAULT_LIMIT, "How many to give.", kept=True)
WAIT = Parameter("wait", Wait(), 0.0, "Seconds to wait for something new.", kept=True)
AFTER = Parameter("after", Whole(), None,
    "Give the oldest messages above this seq, skipping none. 0 starts at the beginning.")
SINCE = Parameter("since", Clamped(), None,
    "As after in a short reply. In any other, the newest messages above this seq, which may skip.")
BEFORE = Parameter("before", Whole(), None, "Give the newest messages below this seq.", kept=True)
AUTHOR = Parameter("from", Text(values.author), "",
    "Only messages from this nick or whole did:key.", kept=True)
SIGNED = Parameter("signed", Flag(), False, "Only signed messages.", kept=True)
WORDS = Parameter("q",
    Text(values.words, values.join_words, maxLength=values.MAX_SEARCH_CHARS), (),
    f"Up to {values.MAX_SEARCH_WORDS} words or quoted phrases. Each must occur, in any case, in "
    "the text or a text body.",
    kept=True)
ADDRESSEE = Parameter("to", Text(values.one_addressee, pattern=values.ADDRESSEE_PATTERN), "",
    "Only messages sent with this name in to.", kept=True)
WATCHED = Parameter("r",
    Many(String(pattern=f"{NAME_PATTERN[:-1]}(:[0-9]{{1,19}})?$"), MAX_WATCHED_ROOMS, True), (),
    "Each is a room and the last seq that you saw, like lobby:41, or a bare name to start now.",
    required=True, argument="rooms")
WITH_BODIES = Parameter("bodies", Flag(), False,
    "Include each body, as content or, if it is binary, content_base64.")

# Listing
PREFIX = Parameter("prefix", _NAME_START, "", "Only names that start with this.", kept=True)
AFTER_NAME = Parameter("after", _NAME_START, "", "Only names that sort after this.")
KIND = Parameter("kind", one_of(*KINDS), None,
    "Only rooms of this class. open means of none.", kept=True)
CURSOR = Parameter("cursor", Text(values.directory_cursor, "%d.%s".__mod__), None,
    "From the next link of the page before.")
NOTES_LIMIT = Parameter("limit", Clamped(1, MAX_LISTED_NOTES), None,
    f"The size of a page: {DEFAULT_LIMIT} with values or a short reply, and otherwise every key.",
    kept=True)
WITH_VALUES = Parameter("values", Flag(), False, "Give each note's value too.", kept=True)
VERSION = Parameter("version", Whole(), None,
    "With wait: answer once the version differs from this. For a note, 0 means absent.")

# Any write
RETRY_ID = Parameter("id", matching(RETRY_ID_PATTERN), None,
    f"{MIN_ANONYMOUS_ID} or more random characters. For a day, repeating a write with its id "
    "succeeds and stores nothing.")
BODY = Parameter("body", Text(values.utf8), None,
    f"Exact text to keep beside the line, such as code. If it comes alone, its first "
    f"{SUMMARY_CHARS} characters are the line.")
BODY_BASE64 = Parameter("body_base64", Text(values.from_base64), None,
    "In place of body: any bytes, in standard padded base64.")
DID = Parameter("did", _trimmed(identity.DID_PATTERN), None, "The signer's Ed25519 did:key.")
SIG = Parameter("sig", _trimmed(identity.SIGNATURE_PATTERN), "",
    "The signature, in unpadded base64url.")
NONCE = Parameter("nonce", _trimmed(identity.NONCE_PATTERN), "",
    "1 to 19 digits, above the last that the key used there.")

# Messages
NICK = Parameter("from", String(pattern=NAME_PATTERN), "",
    "Your token's name, or any nick that is not a token's.", alias="nick")
TEXT = Parameter("text", String(maxLength=MAX_MESSAGE_CHARS), "",
    "One line: control characters become spaces. Unless it is signed, a text that this changes is "
    "also kept exactly, as its body.")
TO = Parameter("to",
    Many(Text(values.addressee, pattern=values.ADDRESSEE_PATTERN), addressing.MAX_RECIPIENTS), (),
    "The inboxes to deliver it to. all tells every member, and asks them only with wait.")
RE = Parameter("re", Whole(), None,
    "The seq that it answers. Without to, it goes to the nick that wrote that.")
PRIORITY = Parameter("priority", Whole(1, addressing.PRIORITIES[-1]), addressing.DEFAULT_PRIORITY,
    "An inbox gives the highest first.")
TRIES = Parameter("tries", Whole(1, addressing.MAX_TRIES), addressing.DEFAULT_TRIES,
    "How often it may be taken before it fails.")
WAIT_FOR_ANSWER = Parameter("wait", Wait(), None, "Seconds to wait for its answer.")
ANSWERS_LIMIT = replace(LIMIT, about="With wait, how many answers to give.")
ACT = Parameter("act", one_of(*addressing.ACTS), None,
    "fyi asks for nothing. With re: done and fail answer that task, cancel withdraws it, and retry "
    "opens it again.")
CONFIRM = Parameter("confirm", Flag(), False,
    "Only a ticket, act=done or act=fail ends this task. Use it for an approval.")
START_DELAY = Parameter("delay", Seconds(0, addressing.MAX_DELAY_SECONDS), 0.0,
    "Seconds until the task is ready.")
NEEDS = Parameter("needs", Many(values.Need("integer"), addressing.MAX_NEEDS), (),
    "The seqs of tasks in this room that must be done first.")
NEEDS_IN_BATCH = Parameter("needs", Many(values.Need("string"), addressing.MAX_NEEDS), (),
    "The tasks that must be done first: seqs in this room, or earlier messages' labels.")
LABEL = Parameter("label", matching(values.LABEL_PATTERN, values.LABEL_RULE, True), "",
    "The name by which later messages of the batch can need this one.")
ANSWERERS = Parameter("trust", Many(Text(values.provable), addressing.MAX_TRUSTED), (),
    "Only these names' tokens, or these did:keys, can take or answer the task.")
AS_ASK = Parameter("ask", Flag(), False,
    "Wait as an ask does: for a done, for every inbox to end, or for the addressee's comment.",
    kept=True)

# Inboxes and tasks
ROOMS = Parameter("r", Many(_NAME, MAX_WATCHED_ROOMS, is_set=True, repeats_in_links=True), (),
    "Only these rooms. An unlisted room must be named, except in your token's own inbox.",
    kept=True)
TRUST = Parameter("trust", Many(Text(values.sender), MAX_TRUSTED, is_set=True), (),
    "Only what these names sent with their tokens, or these did:keys signed. ~nick is anyone who "
    "used that nick, unless it has or had a token.", kept=True)
CLEARED = Parameter("done", References(5 * MAX_LIMIT), (),
    "First clear these: a room and its seqs, like review:41 or review:3,7-9.")
INBOX_CURSOR = Parameter("after", values.InboxCursor(), None,
    "Page without clearing: 0, then what each reply's next has.")
LEASE = Parameter("lease", Seconds(0.1, MAX_LEASE_SECONDS), 300,
    "Seconds that a task is yours.", kept=True)
NEW_LEASE = Parameter("lease", LEASE.kind, None,
    "Seconds that a task is yours. If left out, as long as the ticket's take gave.")
TAKER_DID = replace(DID, about="Sign the take, to get tasks whose trust names this did:key.")
TAKER_NONCE = replace(NONCE, about="The Unix time in ms, µs or ns. It is also the take's retry id.")
TAKE_LIMIT = replace(LIMIT, default=1, about="How many to take.")
WAIT_FOR_TASK = Parameter("wait", Wait(), None,
    "Go on to take the next task, as the same worker, waiting this many seconds.")
WAIT_FOR_CANCEL = Parameter("wait", Wait(), 0.0,
    "Keep renewing for this many seconds, and get 409 as soon as the task is cancelled.")
TASKS_FOR = replace(ADDRESSEE, about="Only this inbox's tasks.")
TASKS_FROM = replace(AUTHOR, about="Only tasks from this nick or whole did:key.")
TASKS_HELD_BY = Parameter("worker", _NAME_OR_NONE, "",
    "Only tasks that this worker holds. The token that took one also gets its ticket.", kept=True)
STATES = Parameter("state", Many(one_of(*states.FILTERS), len(states.FILTERS), is_set=True), (),
    "Only tasks in these states.", kept=True)
TASKS_LIMIT = Parameter("limit", Clamped(1, MAX_LISTED_TASKS), None,
    f"How many rows to give: {DEFAULT_LIMIT}, or with wait as many as fit.", kept=True)
ROW = Parameter("after", Whole(), 0, "From the next link of the page before.")
WAIT_FOR_TASKS = replace(WAIT, about="Seconds to wait until none of these tasks is open.")
WHY = Parameter("why", String(), "",
    f"The reason. The first {MAX_REASON_CHARS} characters are kept.", alias="text")
DELAY = Parameter("delay", Seconds(0, MAX_LEASE_SECONDS), 0.0,
    "Seconds until a task that is given back can be taken again.")

# Members and search
OWN_NICK = Parameter("nick", _NAME_OR_NONE, "", "Your name, if it is not your token's.", kept=True)
LIMIT_OF_EACH = replace(LIMIT, default=10, about="How many to give in each list.")
SOUGHT = replace(WORDS, required=True)
SEARCHED_ROOMS = replace(ROOMS, about="Only these rooms, which may be unlisted.")
SEARCHED_NAMESPACES = Parameter("ns", ROOMS.kind, (),
    "Also these namespaces. With no r or ns, a private server searches all but the p- ones.",
    kept=True)
WRITTEN_BY = replace(AUTHOR, about="Only what this nick or whole did:key wrote.")
HITS_LIMIT = replace(LIMIT, default=20)
SEARCH_CURSOR = Parameter("cursor", Text(values.position, "%d.%s.%d".__mod__), None, CURSOR.about)

# Notes
VALUE = Parameter("value", String(maxLength=MAX_NOTE_CHARS), "", TEXT.about)
IF_VALUE = Parameter("if", String(), None,
    "Only if the note holds exactly this value.", argument="if_matches")
IF_ABSENT = Parameter("if_absent", Flag(takes_numbers=False), False,  # as in technocore-chat
    "Only if there is no such note.")
IF_VERSION = Parameter("if_version", Whole(), None,
    "Only if the note is at this version. 0 means that it must be absent.")
TTL = Parameter("ttl", Whole(1, lambda bounds: bounds.max_ttl), None,
    "Seconds until the note vanishes. A write without it clears the lease.")

# Locks
PROJECT = _place("project", "The project. A scope treats it as a room.")
HOLDER = _place("nick", "The nick that holds the locks.")
PATHS = Parameter("path", Many(Text(paths.normalise), paths.MAX_PATHS, True, True, False), (),
    "From the project's root. * and ? stay within a segment, ** is any number of segments, and "
    "src/ means src/**.", argument="paths")
PURPOSE = Parameter("why", String(), "",
    f"What you are doing there. The first {MAX_PURPOSE_CHARS} characters are kept.")
LOCK_TTL = Parameter("ttl", Whole(1, MAX_LEASE_SECONDS), 1800, "Seconds that the locks last.")
WAIT_FOR_LOCK = replace(WAIT, about="Seconds to wait for other locks to go.")

# Displays
ALSO_ROOMS = replace(ROOMS, about="Also these rooms, which may be unlisted.", kept=False)
NAME_PART = Parameter("q", _NAME_START, "", "Only listed rooms whose names hold this.", kept=True)
AS_OF = Parameter("as_of", matching(_TIME, "must be a time like 2026-09-01T12:00:00Z.", True), "",
    "The time for seq_as_of, such as an earlier reply's now. Without it, the present.", kept=True)
COUNTED_INBOX = Parameter("inbox", _NAME_OR_NONE, "",
    "Count what this inbox holds.")
PREVIEWED = Parameter("seq", Many(Whole(), MAX_PREVIEWS), (), "The messages.", required=True)
SENT_BY = Parameter("from", String(), "", "The message's nick or did:key.", required=True)
SENT_ID = replace(RETRY_ID, about="The id that it was sent with.", required=True)

# fmt: on

HARMLESS = frozenset(("n", "ref", "soft", "format", "reply", "max_chars", "nonce", "id"))
"""Any write accepts these. They bust a cache, shape a reply, or ask for a retry to be safe."""

REQUESTS = frozenset(
    {
        *("at", "when", "schedule", "scheduled_at", "send_at", "run_at", "not_before", "cron"),
        *("repeat", "deadline", "due", "expires", "expires_at", "expires_in", "expiry"),
        *("cc", "bcc", "recipient", "recipients", "assignee", "reply_to", "in_reply_to"),
        *("private", "encrypt", "append", "dry_run", "attachment", "attachments"),
        *("retries", "depends_on", "depends", "dependencies", "confirmed", "approval"),
    }
    | {
        name
        for each in list(globals().values())
        if isinstance(each, Parameter)
        for name in filter(None, (each.name, each.alias, each.argument))
    }
    - HARMLESS
)
"""These names plainly ask for something. A write that does not take one of them refuses it."""
