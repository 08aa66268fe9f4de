"""Reading the arrays of an HDF5 file. No reference to another file is followed, and no plug-in is loaded."""

import math
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from explorer.compute.threads import split_into_blocks
from explorer.errors import InputError
from explorer.files.binary.npz import Arrays
from explorer.files.limits import MAX_COMPRESSION_RATIO, MEGABYTE
from explorer.files.source import (
    Source,
    check_unpacked_size,
    check_vector_count,
    get_limits,
    get_source_name,
    open_seekable,
)

_MAGIC = b"\x89HDF\r\n\x1a\n"
_MIN_ENTRIES_PER_READ = 16


def is_hdf5(head: bytes) -> bool:
    """Return whether ``head`` has the HDF5 signature: at offset 0, or after a user block of 512 × 2ⁿ bytes."""
    return any(head.startswith(_MAGIC, offset) for offset in (0, *(512 << power for power in range(12))))


def read_hdf5(source: Source, scalars: bool = False) -> Arrays:
    """Return every data set by its path in the file, following soft links; 0-d ones only if ``scalars`` is true."""
    import h5py

    name = get_source_name(source)
    arrays = {}
    try:
        with open_seekable(source) as file, h5py.File(file, "r") as root:
            size = 0
            for path, dataset in _iterate_datasets(root, source):
                if dataset.shape or (scalars and dataset.shape == () and not dataset.dtype.hasobject):
                    check_unpacked_size(source, size := size + _get_validated_size(dataset, f"{path!r} in {name}"))
                    if dataset.dtype.hasobject:
                        arrays[path], size = _read_ragged(dataset, source, size, root.id.get_filesize())
                    else:
                        arrays[path] = dataset[()]
    except InputError:
        raise
    except (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError, MemoryError) as error:
        raise InputError(f"{name} is not a readable HDF5 file ({error}).") from error
    return Arrays(name, {path: np.asarray(array) for path, array in arrays.items()})


def _iterate_datasets(root: Any, source: Source) -> Iterator[tuple[str, Any]]:
    """Yield each data set under every path that leads to it: a linked group is another id for its content."""
    import h5py

    # A soft link's target may pass through an external link, so those are rejected before any link is followed.
    external = root.visititems_links(lambda path, link: path if isinstance(link, h5py.ExternalLink) else None)
    if external:
        raise InputError(
            f"{external!r} in {get_source_name(source)} is a link to another file. Copy its data into this one."
        )
    groups, link_count = deque([("", root, [root.id])]), 0
    while groups:
        prefix, group, ancestors = groups.popleft()
        check_vector_count(source, link_count := link_count + len(group))
        for key, item in group.items():
            if item is None:
                raise InputError(
                    f"{prefix + key!r} in {get_source_name(source)} is a link whose target does not exist."
                )
            if isinstance(item, h5py.Dataset):
                yield prefix + key, item
            elif isinstance(item, h5py.Group) and item.id not in ancestors:
                groups.append((f"{prefix}{key}/", item, [*ancestors, item.id]))


def _read_ragged(dataset: Any, source: Source, size: int, file_bytes: int) -> tuple[np.ndarray, int]:
    """Return variable-length entries, and ``size`` plus their bytes. Each may be as long as the whole file."""
    entries_per_read = max(_MIN_ENTRIES_PER_READ, get_limits(source).unpacked_bytes // file_bytes)
    axis = int(np.argmax(dataset.shape))
    width = dataset.size // dataset.shape[axis] if dataset.size else 1
    if width > entries_per_read:
        raise InputError(
            f"{dataset.name!r} in {get_source_name(source)} has {width:,} variable-length entries in one row."
        )
    array = np.empty(dataset.shape, dataset.dtype)
    for span in split_into_blocks(dataset.shape[axis], entries_per_read // width):
        index = (slice(None),) * axis + (span,)
        array[index] = dataset[index]
        check_unpacked_size(source, size := size + _get_deep_size(array[index]))
    return array, size


def _get_deep_size(value: Any) -> int:
    is_container = isinstance(value, np.ndarray | np.void) and value.dtype.hasobject
    return sum(map(_get_deep_size, value)) if is_container else sys.getsizeof(value)


def _get_validated_size(dataset: Any, name: str) -> int:
    from h5py import h5z

    if dataset.is_virtual or dataset.external:
        raise InputError(f"{name} keeps its data in another file. Copy the data into this one.")
    built_in = {h5z.FILTER_DEFLATE, h5z.FILTER_SHUFFLE, h5z.FILTER_FLETCHER32, h5z.FILTER_LZF, h5z.FILTER_SZIP}
    built_in |= {h5z.FILTER_SCALEOFFSET, h5z.FILTER_NBIT}
    properties = dataset.id.get_create_plist()
    if any(properties.get_filter(index)[0] not in built_in for index in range(properties.get_nfilters())):
        raise InputError(f"{name} is compressed by a plug-in. Save it with gzip compression or none.")
    size = max(math.prod(dataset.shape), math.prod(dataset.chunks or ())) * dataset.dtype.itemsize
    if size > MEGABYTE + MAX_COMPRESSION_RATIO * dataset.id.get_storage_size():
        raise InputError(f"{name} declares the shape {dataset.shape}, which the file does not hold data for.")
    return size
