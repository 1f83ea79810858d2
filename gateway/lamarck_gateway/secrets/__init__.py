"""The vault, and the redaction that keeps its values out of everything else."""
