"""JSON for scripts, for two cohorts or for two runs."""
