"""The model gateway: every call is held for, led by the constitution, redacted and recorded."""
