"""The Owner API. Each module gives `routes(actions)`, mounted under /api."""
