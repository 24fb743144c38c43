"""What the processes beside one session remember."""

import msgspec

from tcchat.client.inboxes import START


class State(msgspec.Struct):
    shown: set[str] = set()
    cursor: str = START
    """The session has been told of everything before this cursor."""
    scanned: float = 0
    """The inbox was last read from its start at this time."""
    left_behind: set[str] = set()
    """It has been told of this mail for sessions that have ended."""

    is_in_turn: bool = False
    is_owed_a_turn: bool = False
    """It was told of mail as it started, which begins no turn."""
    wakes: int = 0
    """It has been woken this often since a person's prompt."""
    blocks: int = 0
    """This many stops in a row have been held off."""

    reported: set[str] = set()
    notice: str = ""
    """The next hook that can speak to the model says this."""
    silent_until: float = 0

    # Gemini's events do not tell these, so they are worked out.
    subagents: int = 0
    transcript_size: int = 0
    unconfirmed: set[str] = set()
    """No hook has seen these tickets reach the model."""
