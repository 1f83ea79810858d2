"""Janus: the pages where the owner watches the colony and holds the switch."""
