"""Wires the chat service."""

from dataclasses import dataclass
from functools import partial

from tcchat.bridge.commands import BridgeCommand
from tcchat.chat.commands import ChatCommand
from tcchat.chat.documents.routes import DocumentRoutes, Documents
from tcchat.chat.mcp.routes import McpRoutes
from tcchat.chat.mcp.tools import Tools
from tcchat.chat.operations.activity import Activities
from tcchat.chat.operations.batches import Batches
from tcchat.chat.operations.blocks import BlockedNetworks
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.directory import Directory
from tcchat.chat.operations.heads import Heads
from tcchat.chat.operations.inboxes import InboxReader
from tcchat.chat.operations.limits import StoredLimits
from tcchat.chat.operations.locks import Locks
from tcchat.chat.operations.lookups import Lookups
from tcchat.chat.operations.maintenance import AtStart, PromptReaper, Reaper
from tcchat.chat.operations.membership import Membership
from tcchat.chat.operations.notes import Notes
from tcchat.chat.operations.presence import Presence
from tcchat.chat.operations.reading import RoomReader
from tcchat.chat.operations.saying import RoomWriter
from tcchat.chat.operations.search import Searches
from tcchat.chat.operations.stats import Stats
from tcchat.chat.operations.task_lists import TaskLists
from tcchat.chat.operations.tasks import Tasks
from tcchat.chat.operations.team import Team
from tcchat.chat.operations.threads import Threads
from tcchat.chat.operations.uploads import Uploads
from tcchat.chat.operations.verifier import Verifier
from tcchat.chat.operations.watching import Watcher
from tcchat.chat.page.routes import PageRoutes
from tcchat.chat.routes.displays import DisplayRoutes
from tcchat.chat.routes.inboxes import InboxRoutes
from tcchat.chat.routes.locks import LockRoutes
from tcchat.chat.routes.members import MemberRoutes
from tcchat.chat.routes.notes import NoteRoutes
from tcchat.chat.routes.replies import Refusals, Replies
from tcchat.chat.routes.rooms import RoomRoutes
from tcchat.chat.routes.saying import SayRoutes
from tcchat.chat.routes.status import StatusRoutes
from tcchat.chat.routes.team import TeamRoutes
from tcchat.chat.rules.kinds import is_true
from tcchat.chat.rules.mirroring import MirroredRooms
from tcchat.chat.rules.names import is_name
from tcchat.chat.store import access
from tcchat.chat.store.clock import StoreClock
from tcchat.chat.store.formats import SCHEMA
from tcchat.chat.store.limits import limits_of, resolve
from tcchat.chat.store.store import Store
from tcchat.chat.views.budgets import over_budget
from tcchat.chat.views.reads import Views
from tcchat.service.components import Components
from tcchat.web.admission import Admission
from tcchat.web.budgets import Budgets
from tcchat.web.router import Router

_BLOCKED = "your network is blocked by this server's operator."
_PLACES = {"/r/<room>": "room", "/kv/<ns>": "namespace", "/inbox/<name>": "inbox"}


@dataclass(frozen=True)
class Chat:
    context: Context
    budgets: Budgets


def build_chat(components: Components) -> Chat:
    context, settings = _open_store(components), components.settings
    blocked = BlockedNetworks(context.store, components.connections)
    context.log.subscribe(blocked.notice)
    components.is_blocked = blocked.holds
    admission = components.admission("public_url", _BLOCKED, partial(over_budget, settings))
    router = _route(components, context, admission)
    admission.traffic.watch(router.routes, _PLACES, is_name)
    refusals = Refusals(router.routes).render
    application = components.serve("chat", "listen", router, refusals, admission)
    application.asks_soft = lambda fields: is_true(fields.get("soft"))
    return Chat(context, admission.budgets)


def _open_store(components: Components) -> Context:
    runtime, settings = components.runtime, components.settings
    store = Store(components.open_database(SCHEMA))
    with store.read() as snapshot:
        stored, is_private = snapshot.stored_limits(), access.is_private(snapshot)
    limits = resolve(stored, limits_of(settings), settings.given, is_private)
    components.fit_map(store.database, limits.room_bytes_total + limits.note_bytes_total)
    log = components.open_log(store.database, store.begin, ChatCommand | BridgeCommand)
    clock = StoreClock(runtime, store, is_writable=lambda: not log.failure_reason)
    mirrored = MirroredRooms(settings.bridge_rooms)
    shared, mirroring = (
        (components.waiters, components.members),
        (mirrored, settings.bridge_to_public_feed),
    )
    context = Context(runtime, store, log, *shared, clock, limits, *mirroring, settings.max_wait)
    membership = Membership(context, components.connections)
    components.writers[SCHEMA.name].subscribe(membership.notice, first=True)
    components.background += clock, membership
    components.background.append(AtStart(context, StoredLimits(context, settings).submit))
    components.run_on_one_node(Reaper(context, settings.reap_seconds))
    components.run_on_one_node(PromptReaper(context))
    return context


def _route(components: Components, context: Context, admission: Admission) -> Router:
    settings, budgets = components.settings, admission.budgets
    uploads = Uploads(settings.max_body_bytes, budgets)

    verifier = Verifier(context.runtime.scheduler)
    writing = verifier, components.stored_bytes, uploads
    reader, directory = RoomReader(context), Directory(context)
    presence = Presence(context)
    components.writers[SCHEMA.name].subscribe(presence.notice, first=True)  # before any waiter
    writer = RoomWriter(context, presence, *writing, budgets.counts, settings)
    watcher, notes = Watcher(context, reader), Notes(context, *writing)
    threads, task_lists = Threads(context, reader, writer), TaskLists(context, reader)
    inboxes, batches = InboxReader(context, presence), Batches(context, writer, presence, budgets)
    tasks = Tasks(context, reader, writer, presence, verifier)
    locks = Locks(context, components.stored_bytes)
    stats = Stats(context, directory, budgets, writer.new_rooms, components.callers)
    context.log.subscribe(stats.notice)
    admission.on_query = stats.count_ref

    views = Views(context.runtime, context.store)
    replies = Replies(settings.edge_cache_seconds)
    documents = Documents(context, settings, lambda: router.routes)
    teamwork = inboxes, tasks, threads, task_lists
    finding = Team(context, presence, reader, inboxes, task_lists), Searches(context, reader)
    tools = Tools(
        reader,
        writer,
        batches,
        watcher,
        directory,
        notes,
        *teamwork,
        *finding,
        locks,
        views,
        documents,
        context,
    )
    displays = Heads(context, reader), Activities(context, reader, presence)
    apps = [
        RoomRoutes(reader, watcher, directory, views, replies, context).app,
        SayRoutes(writer, batches, reader, threads, views, replies, context).app,
        InboxRoutes(*teamwork, views, replies, admission.browsers, context).app,
        TeamRoutes(*finding, views.team, replies, admission.browsers, context).app,
        NoteRoutes(notes, views, replies, context).app,
        LockRoutes(locks, replies, context).app,
        DisplayRoutes(*displays, Lookups(context, reader), replies, context).app,
        StatusRoutes(
            context.log, components.writers[SCHEMA.name].health, stats, settings.stats_token
        ).app,
        MemberRoutes(admission, settings).app,
        DocumentRoutes(documents).app,
        PageRoutes(documents, settings).app,
        McpRoutes(tools, documents, replies, admission, settings).app,
    ]
    router: Router = Router(apps, settings.public_url, settings.max_body_bytes)
    return router
