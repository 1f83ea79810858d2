"""Double-entry money: accounts, transfers, and model calls held and settled under caps."""
