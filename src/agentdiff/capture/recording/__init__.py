"""Gets spans without a collector: captures those of a block of code, and marks uninstrumented code.

This file imports nothing, because the pytest plugin loads the package where only OpenTelemetry is installed.
"""
