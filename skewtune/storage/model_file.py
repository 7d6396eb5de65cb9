"""The model file: a skops archive with one more member, which holds the version and description."""

import io
import json
import warnings
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sklearn
import skops.io
from sklearn.exceptions import InconsistentVersionWarning
from skops.io.exceptions import UnsupportedTypeException, UntrustedTypesFoundException

from skewtune.errors import InputError
from skewtune.storage.json_text import convert_to_builtin
from skewtune.storage.migrations.archive import rewrite_archive
from skewtune.storage.migrations.models import migrate_model
from skewtune.storage.probes import Probe, compute_probes, match_probes
from skewtune.storage.tagging import (
    StoredFormError,
    decode_value,
    encode_value,
    validate_field_names,
)

FILE_NAME = "model.skops"
FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 4 * 2**30

#: What a model may hold beyond skops's defaults, which cover scikit-learn's estimators and
#: NumPy's arrays. These types only hold data: none runs anything that a file could choose.
TRUSTED_TYPES = frozenset(
    {
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.metrics._dist_metrics.EuclideanDistance64",
        "sklearn.neighbors._kd_tree.KDTree",
        "sklearn.tree._tree.Tree",
    }
)

_DESCRIPTION_MEMBER = "skewtune.json"
_ZIP_SIGNATURE = b"PK\x03\x04"


class _UntrustedTypesError(Exception):
    """The archive names types that neither skops nor the caller trusts."""


def write_model(path: Path, parts: dict[str, Any], description: dict[str, Any]) -> None:
    """Write a new model file. A failed write leaves no file.

    Parameters
    ----------
    path : Path
        Must not exist.
    parts : dict
        Registered types, scikit-learn's estimators, arrays and containers, nested in any way.
    description : dict
        Stored as JSON.
    """
    content = {"parts": encode_value(parts), "probes": compute_probes(parts)}
    try:
        buffer = io.BytesIO(
            skops.io.dumps(content, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        )
    except UnsupportedTypeException as error:
        raise InputError(f"Cannot save the model: {error}") from None
    header = {"format_version": FORMAT_VERSION, "scikit_learn_version": sklearn.__version__}
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        text = json.dumps(header | description, default=convert_to_builtin)
        archive.writestr(_DESCRIPTION_MEMBER, text)
    try:
        file = path.open("xb")
        try:
            with file:
                file.write(buffer.getbuffer())
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another path.") from error


def read_model(path: Path, trusted: Iterable[str] = ()) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the ``parts`` and ``description`` of `write_model`, running no code from the file.

    ``trusted`` has the full names of further types that may be built.
    """
    description = _read_description(path)
    with warnings.catch_warnings(record=True, action="always") as caught:
        recorded_version = _get_recorded_version(description)
        try:
            parts, description, probes = _load_parts(
                path, description, TRUSTED_TYPES.union(trusted)
            )
        except _UntrustedTypesError as error:
            message = str(error)
            # scikit-learn's classes are trusted under the import paths of the installed release.
            if other_version := _find_other_version(recorded_version, caught):
                message += (
                    f"\nIt was fitted with scikit-learn {other_version}, and {sklearn.__version__} "
                    "is installed."
                )
            raise InputError(message) from None
        except StoredFormError as error:
            raise InputError(
                f"Cannot load {path.name}: {error}. It is damaged, or comes from a later skewtune."
            ) from None
        except Exception as error:
            # A damaged member, or an estimator from another release, can raise any exception.
            if other_version := _find_other_version(recorded_version, caught):
                raise _make_version_error(path, other_version) from error
            raise _make_damage_error(path, type(error).__name__) from error
    if other_version := _find_other_version(recorded_version, caught):
        _verify_estimators(path, parts, probes, other_version)
    return parts, description


def _load_parts(
    path: Path, description: dict[str, Any], trusted: frozenset[str]
) -> tuple[dict[str, Any], dict[str, Any], list[Probe] | None]:
    """Return the parts, the caller's description, and the probes if the format has them."""
    if description.pop("format_version") == 1:
        archive, renamed = rewrite_archive(path, trusted)
        content = _load_archive(path, archive, trusted | renamed)
        encoded_parts, description = migrate_model(content, description)
        return decode_value(encoded_parts), description, None
    del description["scikit_learn_version"]
    content = _load_archive(path, path.read_bytes(), trusted)
    validate_field_names("the model", content, ("parts", "probes"))
    return decode_value(content["parts"]), description, content["probes"]


def _load_archive(path: Path, archive: bytes, trusted: frozenset[str]) -> Any:
    try:
        return skops.io.loads(archive, trusted=sorted(trusted))
    except UntrustedTypesFoundException:
        untrusted = sorted(set(skops.io.get_untrusted_types(data=archive)) - trusted)
        raise _UntrustedTypesError(
            f"{path.name} holds types that skewtune does not trust: {', '.join(untrusted)}. "
            "If you fitted it with a classifier of your own, list them in load_model(trusted=...)."
        ) from None


def _get_recorded_version(description: dict[str, Any]) -> str | None:
    match description:
        case {"scikit_learn_version": version} | {"facts": {"versions": {"scikit-learn": version}}}:
            return version
    return None


def _find_other_version(recorded: str | None, caught: list[warnings.WarningMessage]) -> str | None:
    """Return the scikit-learn version that wrote the file, if it is not the installed one."""
    for warning in caught:
        if isinstance(warning.message, InconsistentVersionWarning):
            return warning.message.original_sklearn_version
    return None if recorded == sklearn.__version__ else recorded


def _verify_estimators(
    path: Path, parts: dict[str, Any], expected: list[Probe] | None, fitted_version: str
) -> None:
    """Refuse estimators that fail, or give other outputs, under the installed scikit-learn."""
    actual = compute_probes(parts)
    if not match_probes(expected, actual):
        raise _make_version_error(path, fitted_version)
    if actual and (expected is None or any(probe is None for probe in expected)):
        warnings.warn(
            f"{path.name} was fitted with scikit-learn {fitted_version}, and {sklearn.__version__} "
            "is installed. It has no reference outputs to confirm that predictions are equal.",
            stacklevel=2,
        )


def _make_version_error(path: Path, fitted_version: str) -> InputError:
    return InputError(
        f"{path.name} was fitted with scikit-learn {fitted_version} and does not give the same "
        f"predictions under the installed {sklearn.__version__}. "
        f"Install scikit-learn=={fitted_version}, or fit the model again."
    )


def make_not_a_model_error(path: Path) -> InputError:
    """Return the error for an intact file of some other kind."""
    return InputError(f"{path} is not a skewtune model. Give the {FILE_NAME} that fit wrote.")


def _make_damage_error(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged ({cause}). Copy it again, or fit the model again.")


def _read_description(path: Path) -> dict[str, Any]:
    """Return the JSON member, having checked the archive's size and the format version."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give the {FILE_NAME} that fit wrote.")
    try:
        with path.open("rb") as file:
            signature = file.read(len(_ZIP_SIGNATURE))
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}).") from None
    if not _ZIP_SIGNATURE.startswith(signature):
        raise make_not_a_model_error(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if _DESCRIPTION_MEMBER not in archive.namelist():
                raise make_not_a_model_error(path)
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path.name} unpacks to more than the limit of 4 GB; fit a smaller model."
                )
            description = json.loads(archive.read(_DESCRIPTION_MEMBER))
        format_version = description["format_version"]
    except InputError:
        raise
    except zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError:
        raise _make_damage_error(path, "the archive is truncated or corrupt") from None
    except KeyError, TypeError, ValueError:
        raise _make_damage_error(path, f"{_DESCRIPTION_MEMBER} is invalid") from None
    if format_version not in (1, FORMAT_VERSION):
        raise InputError(
            f"{path.name} has format version {format_version} and this skewtune reads up to "
            f"{FORMAT_VERSION}. Upgrade skewtune, or fit the model again."
        )
    return description
