"""Jobs: where they come from, who may try them, how answers are checked and paid."""
