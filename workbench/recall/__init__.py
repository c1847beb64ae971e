"""Recall: what was learned in sessions, each entry tied to the messages that it came from."""
