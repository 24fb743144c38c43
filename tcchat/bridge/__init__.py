"""Mirrors chat rooms into a 1--1 server, over HTTP."""
