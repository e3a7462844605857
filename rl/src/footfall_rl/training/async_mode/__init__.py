"""Async mode: the collector runs in a process of its own."""
