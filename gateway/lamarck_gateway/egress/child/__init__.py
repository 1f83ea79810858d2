"""The proxy's process. It speaks HTTP and TLS, on mitmproxy's core, and decides nothing."""
