"""Renders a comparison for the terminal, a pull request, a CI system or a browser. It decides nothing."""
