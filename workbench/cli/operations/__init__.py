"""Schedules, deliveries, hooks, the login and viewers' links."""
