"""Each of the owner's actions and reports, once. The API and the console both call these."""
