"""Makes a ref ready to run: its worktree, its dependencies and what its Python imports."""
