"""Opens other tools' files and reads their JSON piece by piece. It knows nothing of what a format means."""
