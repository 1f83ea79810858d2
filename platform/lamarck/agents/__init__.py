"""Who the agents are, and what waits for them at their next wake."""
