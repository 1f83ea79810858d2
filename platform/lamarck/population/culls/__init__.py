"""Selection: fitness, culls, and appeals to Anubis."""
