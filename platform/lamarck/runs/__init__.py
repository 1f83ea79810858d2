"""The one way to run anything: a permit, a sandbox and an entry in the registry."""
