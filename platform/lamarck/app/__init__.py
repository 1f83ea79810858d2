"""Wiring, the colony lock, recovery and migrations. Only this layer sees everything."""
