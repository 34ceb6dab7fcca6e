"""Draws the report of a run, from its files and the numbers that `hsde report` computed.

The program imports it as `drawing`, without the rest of the package, so it imports none of that.
"""
