"""Programs that checkers run inside a sandbox. Standard library only, Python 3.11."""
