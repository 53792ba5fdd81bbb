"""Two runs as a user meets them: loaded from files or the store, held to limits, kept as a baseline."""
