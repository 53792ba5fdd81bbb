"""The steps of the GitHub Action. They run uninstalled, so they use only the standard library."""
