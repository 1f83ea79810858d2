"""The root of every error that an owner may be shown."""


class LamarckError(Exception):
    """A failure whose message names the cause and, where there is one, the fix."""


class NotFound(LamarckError):
    """The thing named does not exist."""


class Conflict(LamarckError):
    """The request makes sense, but the present state forbids it."""


class StorageError(LamarckError):
    """The database, or the key that seals its history, cannot be used."""
