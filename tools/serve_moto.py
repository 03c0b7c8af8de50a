"""Run moto's server, without the work that it would repeat for every request."""

import functools
import gc
import logging
from typing import Any

from moto import backends, server  # type: ignore[import-not-found]
from moto.core import responses, serialize  # type: ignore[import-not-found]

# These list moto's own folder and a class's methods, neither of which changes.
modules = frozenset(backends.list_of_moto_modules())
backends.list_of_moto_modules = lambda: modules
responses.method_names_from_class = functools.cache(responses.method_names_from_class)

find_attribute_names = serialize.XFormedAttributePicker.get_possible_keys
attribute_names: dict[tuple[object, ...], tuple[str, ...]] = {}


def cached_attribute_names(picker: Any, context: Any) -> tuple[str, ...]:
    """The attributes that may hold a response's field, which depend only on types."""
    parent = getattr(context.shape, "parent", None)
    field = (
        context.service_model.service_name,
        getattr(parent, "name", None),
        context.shape.name,
        context.key,
        type(context.obj),
    )
    if field not in attribute_names:
        names = find_attribute_names(picker, context)
        attribute_names[field] = tuple(dict.fromkeys(names))
    return attribute_names[field]


serialize.XFormedAttributePicker.get_possible_keys = cached_attribute_names

# Every sandbox's account stays in memory, and a full collection walks them all.
gc.set_threshold(100_000)

logging.getLogger("werkzeug").setLevel(logging.WARNING)
server.main()
