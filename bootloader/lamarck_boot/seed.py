"""The first code in a sandbox: it imports the bootloader from memory.

The modules come down the link, so an image needs nothing of Lamarck's, and there is no file that
a harness could change before the bootloader imports it.
"""

import marshal
import sys
from _frozen_importlib import ModuleSpec  # loaded already, unlike importlib.machinery

# Source text, or marshalled code, by module name.
Modules = dict[str, str | bytes]

NAME = "lamarck_boot.seed"
PYTHON_ARGUMENTS = (
    "-IS",
    "-Xutf8",
    "-c",
    f"import marshal,sys;modules=marshal.load(sys.stdin.buffer);seed=modules['{NAME}'];"
    "exec(marshal.loads(seed) if type(seed) is bytes else seed)",
)


class _Importer:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        is_package = any(other.startswith(name + ".") for other in self._modules)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: object) -> None:
        body = self._modules[vars(module)["__name__"]]
        exec(marshal.loads(body) if isinstance(body, bytes) else body, vars(module))


def compiled(modules: Modules) -> Modules:
    """The same modules as this interpreter's bytecode, which later sandboxes load much faster."""
    return {name: marshal.dumps(compile(body, name, "exec")) for name, body in modules.items()}


def _start(modules: Modules) -> None:
    sys.meta_path.insert(0, _Importer(modules))
    if sys.argv[-1] == "selftest":
        from lamarck_boot import rehearsal

        sys.exit(rehearsal.main())
    from lamarck_boot import boot

    boot.main(modules)


if __name__ == "__main__":
    if sys.hexversion < 0x030B0000:
        sys.exit("A sandbox needs Python 3.11 or newer.")
    _start(globals()["modules"])
