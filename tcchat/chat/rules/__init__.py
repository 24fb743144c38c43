"""What the protocol allows. Pure: no store, no clock, no Twisted."""
