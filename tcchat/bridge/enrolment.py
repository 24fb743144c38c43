"""Keeps the store's list of mirrored rooms equal to this daemon's, even when that is empty."""

import secrets

from tcchat.bridge.commands import Enrol
from tcchat.bridge.state import read_plan
from tcchat.chat.operations.context import Context
from tcchat.settings import Settings


async def enrol(context: Context, settings: Settings) -> None:
    enrolled = read_plan(context.store.latest()).patterns
    if enrolled != settings.bridge_rooms:
        now, secret = context.runtime.now(), secrets.token_bytes(32)
        await context.log.submit(
            Enrol(now, settings.bridge_rooms, settings.bridge_backfill, secret)
        )
