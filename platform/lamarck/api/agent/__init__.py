"""The Agent API, which a sandbox reaches through its link."""
