pytest_plugins = ["tests.support.database", "tests.support.sandboxes", "tests.support.colony"]
