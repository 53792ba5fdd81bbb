"""Markdown for a pull request, for two cohorts or for two runs."""
