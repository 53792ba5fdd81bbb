"""Tests the variables: which differences are more than chance, and which could have been seen."""
