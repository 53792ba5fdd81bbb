"""Real parts that tests share: the command, git repositories, a scripted model."""
