"""Run moto's server, without the work that it would repeat for every request."""

import functools
import gc
import logging

from moto import backends, server  # type: ignore[import-not-found]
from moto.core import responses  # type: ignore[import-not-found]

# These list moto's own folder and a class's methods, neither of which changes.
modules = frozenset(backends.list_of_moto_modules())
backends.list_of_moto_modules = lambda: modules
responses.method_names_from_class = functools.cache(responses.method_names_from_class)

# Every sandbox's account stays in memory, and a full collection walks them all.
gc.set_threshold(100_000)

logging.getLogger("werkzeug").setLevel(logging.WARNING)
server.main()
