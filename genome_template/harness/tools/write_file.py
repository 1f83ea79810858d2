from pathlib import Path


def write_file(path: str, content: str) -> str:
    """Create or overwrite a file."""
    data = content.encode()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)
    return f"Wrote {len(data)} bytes."
