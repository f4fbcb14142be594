"""Rewrite a model file with correct checksums, as a faulty tool might."""

import io
import json
import zipfile

import numpy as np


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def write_parts(path, parts, *arrays, **manifest):
    manifest = {"format": 1, "model": [len(parts) - 1], "parts": parts} | manifest
    members = {f"arrays/{number}.npy": each for number, each in enumerate(arrays)}
    write_members(path, {"manifest.json": json.dumps(manifest)} | members)


def altered(members, random):
    """The members, with one field of the manifest or one cell of an array changed."""
    names = sorted(members.keys() - {"manifest.json"})
    if random.random() < 0.5:
        name = names[random.integers(len(names))]
        array = np.load(io.BytesIO(members[name]))
        if array.size and array.dtype.kind in "iuf":
            array[random.integers(array.size)] = random.choice(
                np.array([-1, 0, 1, 7, 10**6])
            ).astype(array.dtype)
        return members | {name: as_npy(array)}
    manifest = json.loads(members["manifest.json"])
    number = int(random.integers(len(manifest["parts"])))
    part = manifest["parts"][number]
    choices = [None, -1, 0, 3, 2**40, 0.5, "x", [int(random.integers(number + 1))], {}]
    part[random.integers(len(part))] = choices[random.integers(len(choices))]
    return members | {"manifest.json": json.dumps(manifest)}
