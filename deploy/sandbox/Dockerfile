# The image that Docker sandboxes run. It holds nothing of Lamarck's: the bootloader comes down the
# link. BASE is any Debian-like image with Python 3.11 or newer.
ARG BASE=python:3.13-slim
FROM ${BASE}

# BROWSER=1 adds Chromium and Playwright.
ARG BROWSER=0

# A base that has everything needs no network. The root is read-only in a sandbox, so the standard
# library is compiled now; without that every start takes several times as long.
RUN set -eu; \
    missing=""; \
    for tool in git curl; do command -v "$tool" >/dev/null || missing="$missing $tool"; done; \
    python3 -m pip --version >/dev/null 2>&1 || missing="$missing python3-pip"; \
    if [ "$BROWSER" = 1 ] && ! command -v chromium >/dev/null; then \
        missing="$missing chromium fonts-dejavu-core libatomic1"; \
    fi; \
    if [ -n "$missing" ]; then \
        command -v apt-get >/dev/null || { echo "The base image lacks$missing, and has no apt-get." \
            "For a browser, deploy/sandbox/browser-image makes one that has it." >&2; exit 1; }; \
        apt-get update; \
        apt-get install --yes --no-install-recommends ca-certificates $missing; \
        rm -rf /var/lib/apt/lists/*; \
    fi; \
    if [ "$BROWSER" = 1 ] && ! python3 -c 'import playwright' 2>/dev/null; then \
        python3 -m pip install --no-cache-dir --break-system-packages playwright; \
    fi; \
    command -v python >/dev/null || ln -s "$(command -v python3)" /usr/bin/python; \
    python3 -m compileall -qq -x '/(test|tests|site-packages)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
