"""Code that runs in or beside the agent, to get its runs.

`proxy` hears an untraced agent's model requests, and `announcing` tells it the tasks. `recording` hears spans
inside a process, `adapters` read what a framework returns, and `worker` calls a suite's agent.
This file imports nothing, because the agent's environment may hold none of our dependencies.
"""
