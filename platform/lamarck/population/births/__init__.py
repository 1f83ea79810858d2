"""Who may be born, what it inherits, and the one transaction that makes it (promise P6)."""
