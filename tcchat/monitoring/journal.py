"""A log format for journald: `twistd --logger=tcchat.monitoring.journal.observer`."""

import sys

from twisted.logger import (
    FileLogObserver,
    FilteringLogObserver,
    ILogObserver,
    LogEvent,
    LogLevel,
    LogLevelFilterPredicate,
    eventAsText,
)

_SYSLOG_PRIORITIES = {
    LogLevel.debug: 7,
    LogLevel.info: 6,
    LogLevel.warn: 4,
    LogLevel.error: 3,
    LogLevel.critical: 2,
}


def _format(event: LogEvent) -> str:
    """The journal adds the time, and reads each line's priority from its prefix."""
    prefix = f"<{_SYSLOG_PRIORITIES[event['log_level']]}>{event.get('log_namespace', '-')}: "
    text = eventAsText(event, includeTimestamp=False, includeSystem=False)
    return "".join(f"{prefix}{line}\n" for line in text.splitlines())


def observer() -> ILogObserver:
    return FilteringLogObserver(FileLogObserver(sys.stdout, _format), [LogLevelFilterPredicate()])
