"""Death, and what Charon needs to destroy the things that the platform makes."""
