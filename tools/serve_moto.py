"""Serve moto on the given port of loopback, with less work for every request."""

import functools
import gc
import sys
from typing import Any

import waitress  # type: ignore[import-untyped]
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

moto = server.DomainDispatcherApplication(server.create_backend_app)


def application(environ: dict[str, Any], start_response: Any) -> Any:
    """Pass a request to moto, which reads an S3 key from the path as it was sent."""
    environ["RAW_URI"] = environ["REQUEST_URI"]
    return moto(environ, start_response)


# moto's own server closes the connection after every response, which AWS does not.
waitress.serve(
    application,
    listen=f"127.0.0.1:{sys.argv[1]}",
    connection_limit=1000,
    asyncore_use_poll=True,
)
