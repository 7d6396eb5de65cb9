"""The stable tags and explicit fields under which skewtune's own types enter a model file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class StoredType:
    """A class and the attributes that its stored form holds."""

    tag: str
    cls: type
    #: Attributes that every stored instance has.
    fields: tuple[str, ...]
    #: Attributes that an instance may lack, such as ``feature_names_in_``.
    optional_fields: tuple[str, ...]


STORED_TYPES: dict[str, StoredType] = {}


def register_stored_type[T: type](
    tag: str, fields: Sequence[str], optional_fields: Sequence[str] = ()
) -> Callable[[T], T]:
    """Return a class decorator that allows the class in a model file.

    ``tag`` and the field names are part of the file format: changing one needs a migration.
    Loading sets the fields on a bare instance, so the class must not treat any of them as code.
    """

    def register(cls: T) -> T:
        STORED_TYPES[tag] = StoredType(tag, cls, tuple(fields), tuple(optional_fields))
        return cls

    return register
