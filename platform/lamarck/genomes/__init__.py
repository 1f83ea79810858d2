"""Genomes: their layout, the rules for what an agent may change, and their git history."""
