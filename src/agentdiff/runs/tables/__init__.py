"""Assembles each data file once, into derived Parquet tables of runs and steps, which all else reads.

A *segment* is the tables of a few data files. A run whose records lie in several segments is assembled again
from just those records. The tables are a cache: deleting them loses nothing.
"""
