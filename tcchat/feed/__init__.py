"""The 1--1 feed: permanent, public topics and threaded messages."""
