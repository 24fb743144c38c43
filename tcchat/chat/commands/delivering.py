"""Where an addressed message goes, and what it does to the task that it answers."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from tcchat.chat.commands import outcomes
from tcchat.chat.commands.answers import Judge, Ruling
from tcchat.chat.commands.holds import Held
from tcchat.chat.commands.presence import everyone
from tcchat.chat.rules import states
from tcchat.chat.rules.addressing import ALL, ANON, Address, Sender
from tcchat.chat.rules.names import EPHEMERAL, SERVER, classes_of, is_name
from tcchat.chat.rules.states import OUTCOMES, READ
from tcchat.chat.store import layout, pending, threads
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.messages import Message, decode_message, size_of
from tcchat.chat.store.pending import Pending
from tcchat.chat.store.records import MAIL_SHARE, TASK_SHARE, UNDONE
from tcchat.refusal import BadRequest, Conflict, InboxFull
from tcchat.runtime import MICROSECONDS


class Dispatch:
    """Making one decides everything, and completes the message. Only `carry_out` writes."""

    __slots__ = (
        *("_address", "_asker", "_batch", "_inboxes", "_is_task", "_message", "_room"),
        *("_ruling", "_sender", "_size", "_task"),
    )

    def __init__(
        self,
        batch: Batch,
        room: str,
        message: Message,
        sender: Sender,
        address: Address,
        held: Held | None,
        labels: Mapping[str, int],
    ) -> None:
        if ALL in address.to and not (address.act or address.is_ask):
            address = replace(address, act="fyi")
            if not sender.is_key:  # a signed record must hold just what was signed
                message.act = "fyi"
        self._batch, self._room, self._message = batch, room, message
        self._sender, self._address, self._is_task = sender, address, address.is_task
        self._task: Pending | None = None
        """This is the task that `re` names, if it names one."""
        self._ruling: Ruling | None = None
        self._asker, self._size = "", 0
        if address.re is not None:
            self._judge(address.re, held)
        self._inboxes = self._recipients()
        if address.re is not None and self._inboxes and (self._is_task or not message.outcome):
            self._check_depth(address.re)
        if address.delay:
            self._check_delay()
        if address.needs:
            message.needs = tuple(dict.fromkeys(self._need(each, labels) for each in address.needs))
            if sender.is_key and address.needs != tuple(map(str, message.needs)):
                message.needs_str = ",".join(address.needs)

    def _stored_task(self, seq: int) -> Pending | None:
        batch, room = self._batch, self._room
        task = batch.inboxes.task(layout.message_key(room, seq))
        return None if task and pending.has_expired(room, task, batch.ephemeral_cutoff) else task

    def _check_not_undone(self, parameter: str, seq: int) -> None:
        if self._batch.room(self._room).is_undone(seq):
            raise BadRequest(
                f"bad {parameter}: /r/{self._room} has no message {seq}: {UNDONE}. "
                "Nothing was written."
            )

    def _judge(self, re: int, held: Held | None) -> None:
        batch, room, message, address = self._batch, self._room, self._message, self._address
        self._check_not_undone("re", re)
        if not 1 <= re <= batch.room(room).head:
            raise BadRequest(f"bad re: /r/{room} has had no message {re}.")
        if (task := held.record if held else self._stored_task(re)) is None:
            if address.act not in ("", "fyi"):
                raise Conflict(
                    f"message {re} is no task, or is no longer stored, so act={address.act} can do "
                    f"nothing. Nothing was written: see /tasks?r={room}."
                )
            if line := pending.stored_line(batch, room, re):
                self._asker = decode_message(line).author
            return
        self._task, self._asker = task, task.asker
        judge = Judge(batch, room, re, task, self._sender)
        self._ruling = ruling = judge.rule(
            address.act, () if ALL in address.to else address.to, held
        )
        if ruling is None:
            message.comment = True
        elif outcome := OUTCOMES.get(ruling.how.target):
            message.outcome, message.ended = outcome, tuple(ruling.inboxes)

    def _recipients(self) -> list[str]:
        address, asker, act = self._address, self._asker, self._address.act
        if address.to and act not in ("cancel", "retry"):
            return self._all() if ALL in address.to else list(dict.fromkeys(address.to))
        is_own = asker == self._sender.name and asker != ANON
        if self._is_task:
            if is_own or asker in ("", SERVER):
                raise BadRequest(
                    f"nobody is asked: message {address.re} is your own or the server's, or is "
                    "gone. Add to=<name>, or leave out wait=."
                )
            return [asker]
        # A worker may have its sender's name, and the sender still needs the result.
        is_news = not is_own or self._message.outcome in ("done", "failed")
        told = [asker] if is_news else []
        if act == "cancel" and self._task and self._ruling:
            deliveries = self._task.deliveries
            told += [each for each in self._ruling.inboxes if deliveries[each].state is READ]
        return [each for each in dict.fromkeys(told) if is_name(each) and each != SERVER]

    def _all(self) -> list[str]:
        named = [each for each in self._address.to if each != ALL]
        inboxes = everyone(self._batch, self._room, self._sender, named)
        if self._is_task and not inboxes:
            raise Conflict("nobody is asked: all has no one else in it. Nothing was written.")
        return inboxes

    def _check_depth(self, re: int) -> None:
        most = self._batch.limits.thread_depth
        if threads.link_of(self._batch, self._room, re).depth >= most:
            raise Conflict(
                f"this thread is {most} answers deep (MAX_THREAD_DEPTH), which suggests two "
                "programs that answer each other. Nothing was written: to go on, leave out re."
            )

    def _check_delay(self) -> None:
        life = self._batch.limits.ephemeral / MICROSECONDS
        if classes_of(self._room) & EPHEMERAL and self._address.delay >= life:
            raise BadRequest(
                f"bad delay: a message in an e- room lasts {life:g} seconds, so this one would "
                "expire first. Use a room without that prefix."
            )

    def _need(self, given: str, labels: Mapping[str, int]) -> int:
        if (seq := int(given) if given.isdigit() else labels.get(given)) is None:
            raise BadRequest(
                f"bad needs: no earlier message of this batch was stored with the label {given}."
            )
        self._check_not_undone("needs", seq)
        if not (task := seq <= self._batch.room(self._room).head and self._stored_task(seq)):
            raise BadRequest(
                f"bad needs: message {seq} of /r/{self._room} is no task, or is no longer stored."
            )
        if task.failure:
            raise Conflict(
                f"it needs task {seq}, which is {states.describe(task.states)}. "
                "Nothing was written: retry that task first."
            )
        return seq

    # Bounds

    def check_room_for(self, size: int) -> None:
        """Refuse a message of this size if the inboxes could not hold it."""
        self._size, batch, task, ruling = size, self._batch, self._task, self._ruling
        totals, total = batch.totals, batch.limits.room_bytes_total
        if self._is_task:
            needs = self._message.needs
            kept = size + self._bytes_to_keep(needs) if needs else size
            self._check_tasks(self._inboxes, size, kept)
        elif task and ruling and ruling.how is states.REOPEN:
            kept = 0 if task.is_retained else task.size
            self._check_tasks(ruling.inboxes, task.size, kept + self._bytes_to_keep(task.needs))
        elif task and ruling and ruling.how is states.FINISH:
            # Mail makes way for newer mail, but an answer that a task needs does not.
            is_kept = task.needed_by or len(task.deliveries) > len(ruling.inboxes)
            if is_kept and totals.pending_bytes - totals.mail_bytes + size > total:
                raise _all_full(total)

    def _check_tasks(self, inboxes: list[str], size: int, kept: int) -> None:
        batch, room, limits = self._batch, self._room, self._batch.limits
        for inbox in inboxes:
            load = batch.indexes.load(batch, room, inbox)
            count, used = load.count - load.mail, load.bytes - load.mail_bytes
            is_full = count >= limits.inbox_messages or used + size > limits.inbox_bytes
            if is_full and not (self._is_task and inbox == self._asker):
                raise InboxFull(
                    f"inbox full: {inbox} has {count} tasks and {used} bytes pending "
                    f"from /r/{room}, and the caps are {limits.inbox_messages} "
                    f"(MAX_INBOX_MESSAGES) and {limits.inbox_bytes} (MAX_INBOX_BYTES). Nothing "
                    "was written: send it once some are cleared."
                )
        cap = limits.room_bytes_total // TASK_SHARE
        if self._is_task and inboxes == [self._asker]:  # an answer must fit where its task did
            cap = limits.room_bytes_total - limits.room_bytes_total // MAIL_SHARE
        if batch.totals.pending_bytes - batch.totals.mail_bytes + kept > cap:
            raise _all_full(cap)

    def _bytes_to_keep(self, needs: Iterable[int]) -> int:
        """Count what an open task would keep beyond its ring, for needing it."""
        size = 0
        for seq in needs:
            if (need := self._stored_task(seq)) and not need.is_retained:
                lines = (self._batch.line(self._room, each) or b"" for each in need.answers)
                size += need.size + sum(map(size_of, lines))
        return size

    # Writing

    def carry_out(self) -> None:
        """Call this once the message is stored."""
        batch, room, address, seq = self._batch, self._room, self._address, self._message.seq
        if self._inboxes:
            key = layout.message_key(room, seq)
            batch.inboxes.deliver(key, self._record(), self._inboxes, self._is_task)
        if address.confirm or address.needs:
            newest = seq if address.confirm else max(self._message.needs)
            edited = batch.edit_room(room)
            edited.last_confirm = max(edited.last_confirm, newest)
        if address.re is None:
            return
        key = layout.message_key(room, address.re)
        if (task := self._task) is None:
            # Whoever answers a piece of mail has read it.
            mail, name = batch.inboxes.read(key), self._sender.name
            if mail and not mail.is_task and name in mail.deliveries:
                batch.inboxes.clear(key, mail, name)
        elif (ruling := self._ruling) and ruling.how is states.REOPEN:
            outcomes.reopen(batch, key, task, ruling.inboxes, self._sender.proofs)
        elif ruling:
            outcomes.end(batch, key, task, ruling.inboxes, ruling.how, seq)

    def _record(self) -> Pending:
        batch, address, sender, message = self._batch, self._address, self._sender, self._message
        record = batch.inboxes.new_record(
            self._room, self._size, address.priority, address.tries, sender.label
        )
        if message.verified and sender.token != sender.name:
            record.owner = sender.token
        if self._is_task:
            record.confirm, record.trust = address.confirm, tuple(dict.fromkeys(address.trust))
            record.needs = message.needs
            if address.delay:
                record.not_before = batch.now + round(address.delay * MICROSECONDS)
        elif not message.outcome:
            task = self._task if message.comment and address.act != "fyi" else None
            is_awaited = task and any(each.state <= READ for each in task.deliveries.values())
            record.is_quiet = not is_awaited
        return record


def _all_full(cap: int) -> InboxFull:
    return InboxFull(
        f"inboxes are full: together they may hold {cap} bytes (MAX_ROOM_BYTES_TOTAL sets "
        "that). Nothing was written: send it once some tasks are finished or cancelled."
    )
