"""Put off running a package's `__init__` until one of its names is used."""

import sys
from importlib.util import find_spec, module_from_spec
from threading import RLock


def import_lazily(name: str) -> None:
    """Its modules can be imported meanwhile, which with `importlib.util.LazyLoader` would run it."""
    if name in sys.modules or not (spec := find_spec(name)) or not (loader := spec.loader):
        return
    package, lock, has_begun = module_from_spec(spec), RLock(), False

    def load(attribute: str) -> object:
        nonlocal has_begun
        # Another thread waits for the whole package. This one may come back while it runs.
        with lock:
            if not has_begun:
                has_begun = True
                loader.exec_module(package)
        if attribute not in vars(package):
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        return vars(package)[attribute]

    vars(package)["__getattr__"] = load
    sys.modules[name] = package
    parent, _, own = name.rpartition(".")
    setattr(sys.modules[parent], own, package)
