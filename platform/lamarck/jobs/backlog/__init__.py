"""A repository's BACKLOG.md: its items become jobs, one at a time, and come back as branches."""
