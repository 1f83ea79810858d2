"""How a child comes to differ from its parent."""
