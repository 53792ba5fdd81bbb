"""`agentdiff.toml`: finding it, and checking its tables. Defaults for flags are applied by the CLI."""
