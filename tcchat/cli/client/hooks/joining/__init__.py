"""`tcchat join` and `leave`: one plugin for each CLI, and one file of options for each project."""
