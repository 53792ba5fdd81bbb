"""A folder that is put on the agent's PYTHONPATH, so that Python runs its `sitecustomize` on starting."""
