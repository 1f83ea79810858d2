"""Lamarck: agents that rewrite their own harness, inside limits that they cannot change."""
