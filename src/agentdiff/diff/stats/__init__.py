"""Statistics as pure functions on arrays. Nothing here knows what an agent is."""
