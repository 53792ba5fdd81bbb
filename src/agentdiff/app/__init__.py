"""What a person or a workflow starts: the command line, the web view, the Action, the demo and the doctor.

Each is a thin shell around `agentdiff.api`. This file imports nothing, because the Action's steps run where
only the standard library is installed.
"""
