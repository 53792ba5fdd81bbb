"""Turns files that other tools wrote into records for the store, with one module for each format.

An importer only translates. What the records mean is decided when runs are assembled from them.
"""
