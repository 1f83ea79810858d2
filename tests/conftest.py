import signal

pytest_plugins = ["tests.support.database", "tests.support.sandboxes", "tests.support.colony"]

# A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
