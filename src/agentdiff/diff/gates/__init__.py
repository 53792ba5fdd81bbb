"""Decides which results of a comparison fail a build."""
