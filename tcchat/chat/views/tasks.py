"""What views say about tasks: how they stand, what a message did to one, and how to answer."""

from collections.abc import Iterator, Mapping, Sequence

from tcchat.chat.operations.items import Item
from tcchat.chat.operations.saying import Said
from tcchat.chat.rules.addressing import ALL
from tcchat.chat.rules.names import EPHEMERAL, classes_of
from tcchat.chat.rules.states import HELD, OUTCOMES, READ, describe
from tcchat.chat.store import pending
from tcchat.chat.store.layout import message_key
from tcchat.chat.store.messages import Message, decode_message
from tcchat.chat.store.pending import Pending
from tcchat.chat.store.snapshot import Snapshot
from tcchat.chat.views.styles import ROUTE, Style
from tcchat.runtime import MICROSECONDS

_NAMES_SHOWN = 8


def states_line(seq: int, states: Mapping[str, str]) -> str:
    return f"# task {seq} is {describe(states)}\n" if states else ""


def how_to_answer(seqs: Sequence[object]) -> str:
    """This is for open tasks with `confirm`, which a plain answer would not end."""
    if not seqs:
        return ""
    which = ", ".join(map(str, seqs))
    return f"# to answer {which}, add act=done or act=fail to re: any other re is a comment\n"


def how_to_confirm(mail: Sequence[Item]) -> str:
    return how_to_answer(
        [f"{e.room}:{e.message.seq}" for e in mail if e.record and e.record.confirm]
    )


def unconfirmed_in(snapshot: Snapshot, room: str, seqs: Sequence[int]) -> list[int]:
    """Return the open tasks with `confirm` among some rising seqs."""
    last = snapshot.room(room).last_confirm
    if not seqs or seqs[0] > last:
        return []
    records = pending.records_in(snapshot, room, seqs[0], min(seqs[-1], last))
    return [seq for seq, record in records if record.confirm and record.is_open and seq in seqs]


def has_effects(said: Said) -> bool:
    """A plain task and an answer by ticket do just what their senders expect."""
    address = said.command.address
    is_plain = not (address and (address.re or address.act or ALL in address.to))
    return not (is_plain or said.command.finishes)


def plain_ending(snapshot: Snapshot, said: Said) -> str:
    """Return the few words that do for a message that only ended a task of one inbox."""
    address, command = said.command.address, said.command
    if not (address and address.re and has_effects(said)) or address.to:
        return ""
    task = pending.task(snapshot, command.room, address.re)
    if task is None or len(task.deliveries) > 1:
        return ""
    [delivery] = task.deliveries.values()
    is_outcome = delivery.outcome == said.written.number and delivery.state in OUTCOMES
    return f" task {address.re} {delivery.state.word}" if is_outcome else ""


def effects(snapshot: Snapshot, said: Said, style: Style = ROUTE) -> Iterator[str]:
    """Yield a sentence on what a message did, where its sender might expect something else."""
    command, room = said.command, said.command.room
    if (address := command.address) is None or not has_effects(said):
        return
    if not (line := pending.stored_line(snapshot, room, said.written.number)):
        return
    if address.re is not None and (task := pending.task(snapshot, room, address.re)):
        message = decode_message(line)
        if message.comment:
            yield f"a comment, which ends nothing: {_standing(address.re, task)}{_way(task, style)}"
        else:
            yield _standing(address.re, task)
    elif address.re is not None and (message := decode_message(line)).outcome:
        yield f"task {address.re} is {describe(_ended(message))}"
    mail = pending.read(snapshot, message_key(room, said.written.number))
    if address.act in ("cancel", "retry"):
        return  # its `to` only picks inboxes
    if ALL in address.to:
        yield from _reach(mail, said.written.repeated, style)
    elif mail and mail.is_quiet:
        yield "it wakes no one: to= without act=fyi would ask for an answer"


def _reach(mail: Pending | None, is_repeat: bool, style: Style) -> Iterator[str]:
    if is_repeat:
        return  # some may have cleared it since
    if mail is None:
        yield f"to=all reached no one: see {style.members}"
        return
    names = list(mail.deliveries)
    rest = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    quiet = ". It wakes no one: with wait= it would ask for an answer" * mail.is_quiet
    yield f"to=all reached {', '.join(names[:_NAMES_SHOWN])}{rest}{quiet}"


def unknown(said: Said, style: Style = ROUTE) -> list[str]:
    sentences = []
    for name, nearest in (said.unknown or {}).items():
        advice = f"did you mean {nearest}?" if nearest else f"see {style.members}."
        sentences.append(
            f"unknown: no one has used the name {name}: {advice} It is stored for {name}"
        )
    return sentences


def lifetime(snapshot: Snapshot, said: Said) -> Iterator[str]:
    if said.written.created_room and classes_of(said.command.room) & EPHEMERAL:
        minutes = snapshot.read_limits().ephemeral / MICROSECONDS / 60
        yield f"its name starts with e-, so this room keeps each message for {minutes:.3g} minutes"


def _ended(outcome: Message) -> dict[str, str]:
    return dict.fromkeys(outcome.ended, str(outcome.outcome))


def _standing(seq: int, task: Pending) -> str:
    return f"task {seq} is {describe(task.states)}"


def _way(task: Pending, style: Style) -> str:
    states = {each.state for each in task.deliveries.values() if each.state <= READ}
    if not states:
        return ""
    if states == {HELD}:
        return f". Only its ticket answers it: {style.answer_by_ticket}"
    who = " or ".join(task.trust or task.deliveries)
    how = "re and act=done or act=fail" if task.confirm or task.unmet else "re"
    return f". Only {who} answers it, with {how}"
