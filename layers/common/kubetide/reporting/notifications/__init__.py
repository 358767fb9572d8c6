"""Telling people: which events are news, the outbox that keeps each message, and its delivery."""
