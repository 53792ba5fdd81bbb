"""The `git-diff` evaluator: measures a change to a repository, and holds it to limits."""
