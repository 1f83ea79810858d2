"""Which signals, beside Ctrl-C, wind a colony down."""

import signal


def ending_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGTERM] if under_nohup else [signal.SIGTERM, signal.SIGHUP]
