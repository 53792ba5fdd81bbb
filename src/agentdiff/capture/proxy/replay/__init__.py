"""Answers a request with the response that the same request got in an earlier repeat.

Two requests are the same if they differ only in values that are new on every run (`volatile`). A `recording`
holds a repeat's responses, and a `player` hands each of them out once.
"""
