"""lamarck.yaml and constitution.md: their shape, their file, and their live value."""
