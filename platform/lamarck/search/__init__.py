"""The search for a better agent, and what it leaves the owner."""
