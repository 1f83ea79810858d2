"""Checks that a colony can run, and that its guards hold."""
