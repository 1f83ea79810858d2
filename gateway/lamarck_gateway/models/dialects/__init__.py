"""The protocols that agents speak: what each may ask, and how its replies and bills are read."""
