"""`tcchat notify`, which tells a person what has come to their inbox."""
