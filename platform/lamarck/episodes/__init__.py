"""One wake of one agent, from the self-test to the bounty."""
