"""Fresh, isolated sandboxes: the drivers, the platform's end of the link, and the pool."""
