"""The steps of the GitHub Action. They run from the action's own source, so they use only the standard library."""
