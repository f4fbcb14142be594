"""Write and read the zip file."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import sklearn

import briskfit
from briskfit._core.estimator import expect
from briskfit._core.files import replacing
from briskfit.modelfile._arrays import ArrayReader
from briskfit.modelfile._decode import decode
from briskfit.modelfile._encode import Encoder
from briskfit.modelfile._format import FORMAT, MANIFEST, MOST_MANIFEST_BYTES, ModelFileError


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file, which by custom ends in ``.brisk``.

    An existing file is replaced only once the new one is whole.

    Parameters
    ----------
    model : estimator
        One of briskfit's, fitted or not, or a pipeline of them and scikit-learn's common
        transformers. Lists and dictionaries of such models work too.
    path : str or path

    Raises
    ------
    ModelFileError
        If the model holds something that is not data, such as a function of your own.

    Examples
    --------
    >>> import tempfile
    >>> from briskfit.preprocessing import MaxAbsScaler
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(MaxAbsScaler().fit([[4.0]]), f"{folder}/scaler.brisk")
    ...     load(f"{folder}/scaler.brisk").transform([[1.0]])
    array([[0.25]])
    """
    encoder = Encoder()
    try:
        manifest = {
            "format": FORMAT,
            "briskfit": briskfit.__version__,
            "scikit-learn": sklearn.__version__,
            "model": encoder.field(model, type(model).__name__),
            "parts": encoder.parts,
        }
        text = json.dumps(manifest, separators=(",", ":"))
        expect(len(text) <= MOST_MANIFEST_BYTES, "it has more than 1 GiB outside arrays")
    except MemoryError:
        raise
    except Exception as error:
        place = "".join(encoder.trail) or "the model"
        raise ModelFileError(f"Cannot save {place}: {_reason(error)}.") from error
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), text)
        encoder.arrays.write(archive)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, in this version of briskfit or an earlier one.

    Raises
    ------
    ModelFileError
        If the file is damaged, is not a model file, or comes from a later version of the format.
    OSError
        If it cannot be opened.
    """
    with Path(path).open("rb") as file:
        try:
            return _read(file)
        except MemoryError:
            raise
        except Exception as error:
            known = isinstance(error, ModelFileError | ImportError) or type(error) is LookupError
            verdict = "cannot be loaded" if known else "is damaged or is not a briskfit model file"
            raise ModelFileError(f"{os.fspath(path)} {verdict}: {_reason(error)}.") from error


def _read(file: BinaryIO) -> Any:
    with zipfile.ZipFile(file) as archive:
        # Nothing is compressed, so the file's own size bounds all that is allocated for arrays.
        entries = archive.infolist()
        expect(not any(each.compress_type for each in entries), "it has been compressed")
        claimed = sum(max(each.file_size, each.compress_size) for each in entries)
        expect(claimed <= os.fstat(file.fileno()).st_size, "it is smaller than it claims")
        expect(MANIFEST in archive.namelist(), f"it has no {MANIFEST}")
        expect(
            archive.getinfo(MANIFEST).file_size <= MOST_MANIFEST_BYTES, "its manifest is over 1 GiB"
        )
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] > FORMAT:
            raise ModelFileError(f"it needs briskfit {manifest['briskfit']} or later")
        return decode(manifest["parts"], manifest["model"], ArrayReader(archive))


def _reason(error: Exception) -> str:
    """One printable line, though the error may quote the file."""
    text = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    return "".join(each if each.isprintable() else " " for each in text[:400]).rstrip(".")
