"""Recording that names are in use, and finding whom `to=all` reaches."""

from collections.abc import Iterator
from itertools import islice

from tcchat.chat.commands.base import Command
from tcchat.chat.rules.addressing import ALL, Sender
from tcchat.chat.rules.names import UNLISTED, classes_of
from tcchat.chat.store import access, sightings
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.pending import ROWS_PER_TASK
from tcchat.chat.store.sightings import DAY, Use, Visit
from tcchat.refusal import BadRequest
from tcchat.tokens import SESSION_MARK, covers, owner_of

_MAX_SCANNED = 20 * ROWS_PER_TASK


class Attend(Command):
    visits: list[Visit]

    def apply(self, batch: Batch) -> None:
        batch.set_time(self.at)
        for visit in self.visits:
            sightings.record(batch, visit)


def everyone(batch: Batch, room: str, sender: Sender, named: list[str]) -> list[str]:
    """Return the inboxes that `to=all` reaches, after any that are `named` beside it."""
    if classes_of(room) & UNLISTED:
        raise BadRequest(
            "bad to: all would tell everyone the name of this unlisted room. Nothing was written: "
            "name each addressee."
        )
    own = (sender.name, sender.token) if sender.is_key else (sender.name,)
    found = list(islice(_candidates(batch, room), _MAX_SCANNED))
    names = [n for n, is_in in found if is_in and n not in own and not classes_of(n) & UNLISTED]
    inboxes = list(dict.fromkeys([*named, *sorted(names)]))
    if len(inboxes) > ROWS_PER_TASK or len(found) == _MAX_SCANNED:
        raise BadRequest(
            f"bad to: all may reach {ROWS_PER_TASK} names, and this server has more. Nothing was "
            "written: name each addressee, or leave out to."
        )
    return inboxes


def _candidates(batch: Batch, room: str) -> Iterator[tuple[str, bool]]:
    """Yield each name that is looked at, and whether it is reached."""
    now = batch.now
    reserved = {each.name: each for each in access.tokens(batch) if each.ended != "freed"}
    live = [each for each in reserved.values() if each.is_live(batch.wall)]
    for token in live:
        if covers(token.scopes, room):
            yield token.name, True
            for name in sightings.recent(batch, now, start=token.name + SESSION_MARK):
                seen = sightings.read(batch, name)
                is_live = seen is not None and any(seen.was(use, now) for use in Use)
                yield name, is_live and owner_of(reserved, name) is token
    for name in () if live else sightings.recent(batch, now, only_readers=True):
        seen = sightings.read(batch, name)
        assert seen is not None
        is_listed = any(time > now - DAY for _, time in seen.places)
        is_reader = seen.was(Use.READ, now) and not seen.was(Use.QUEUED, now)
        yield name, is_listed and is_reader and name != ALL and not owner_of(reserved, name)
