"""Keeps the store's limits in line with the settings, and this node in line with the store."""

from collections.abc import Collection, Hashable

from twisted.internet.defer import Deferred
from twisted.logger import Logger, LogLevel

from tcchat.chat.commands import SetLimits
from tcchat.chat.operations.context import Context
from tcchat.chat.store.batch import LIMITS_CHANGED
from tcchat.chat.store.limits import SETTING_OF, limits_of, with_limits
from tcchat.chat.store.records import Limits
from tcchat.settings import Settings
from tcchat.settings.parsers import as_written

_log = Logger()


class StoredLimits:
    def __init__(self, context: Context, settings: Settings) -> None:
        self._context = context
        self._settings = settings
        self._stored = context.store.latest().stored_limits()
        context.log.subscribe(self._notice)

    def submit(self) -> Deferred[None]:
        context, settings = self._context, self._settings
        command = SetLimits(context.clock.now(), limits_of(settings), settings.given)
        return context.log.submit(command).addCallback(self._log_kept)

    def _log_kept(self, _: None) -> None:
        for option, default, kept in self._differences(limits_of(self._settings)):
            _log.info(
                "{option} is not given, and is {kept} in place of the default {default}",
                option=option,
                kept=as_written(kept),
                default=default,
            )

    def _notice(self, changed: Collection[Hashable]) -> None:
        if LIMITS_CHANGED not in changed:
            return
        before = self._stored
        self._stored = self._context.limits = self._context.store.latest().read_limits()
        for option, old, new in self._differences(before) if before else ():
            _log.emit(
                LogLevel.warn if new < old else LogLevel.info,
                "{option} is {change} from {old} to {new}",
                option=option,
                change="lowered" if new < old else "raised",
                old=as_written(old),
                new=as_written(new),
            )

    def _differences(self, other: Limits) -> list[tuple[str, float, float]]:
        """Return each option, with its value in `other` and in force, where those differ."""
        old, new = (with_limits(self._settings, each) for each in (other, self._context.limits))
        return [
            ("--" + name.replace("_", "-"), getattr(old, name), getattr(new, name))
            for name in SETTING_OF.values()
            if getattr(old, name) != getattr(new, name)
        ]
