"""Whether a submission is right. Feedback reaches the agent, so it gives no hint of the answer."""
