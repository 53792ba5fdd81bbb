"""The command line: a thin shell that parses flags, calls the library and prints.

A command's module imports heavy libraries inside the command, so that `--help` is instant.
"""
