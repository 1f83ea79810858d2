"""Trials, gates and promotion."""
