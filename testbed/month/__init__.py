"""Weeks of schedules on the live cluster, with the ledger checked against a count of what really ran."""
