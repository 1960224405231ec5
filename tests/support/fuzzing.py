"""Mutates the golden states behind a good checksum.

For a long run: python tests/support/fuzzing.py SECONDS [FIRST_SEED]
"""

import copy
import random
import resource
import sys
import time
import traceback
import warnings
from pathlib import Path

import numpy as np

import streameval as se
from streameval.state.saving import archive

FILES = sorted((Path(__file__).parents[1] / "golden").glob("format-*/*.sev"))
_NUMBERS = [-1, 0, 1, 2, 127, 255, 65_535, 10**6, 10**9, 2**31, 2**53, 2**63 - 1, -(2**63)]
_VALUES = [*_NUMBERS, 10**400, 0.5, 1e308, None, True, "", "x", "inf", "nan", "<f8", [], [[]], {}]


def _mutate_json(value, rng):
    """Replace, drop or repeat one element, at any depth."""
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if isinstance(value[key], dict | list) and value[key] and rng.random() < 0.85:
        _mutate_json(value[key], rng)
    elif rng.random() < 0.1:
        del value[key]
    elif type(value[key]) is int and rng.random() < 0.3:
        value[key] += rng.choice([-1, 1, 128])
    else:
        value[key] = copy.deepcopy(rng.choice([*_VALUES, [value[key]] * 2]))


def _mutated_array(array, rng):
    array, how = array.copy(), rng.randrange(6) if len(array) else 0
    # The start of a packed array holds its sizes.
    at = rng.randrange(min(len(array), rng.choice([14, len(array)])) or 1)
    with np.errstate(all="ignore"):
        if how == 0:
            return array.astype(rng.choice(sorted(archive._DTYPES)))
        if how == 1:
            return rng.choice([array[:at], np.delete(array, at), np.append(array, array[at:])])
        if how == 2:
            array = array.astype(rng.choice([array.dtype, np.int64, np.float64]))
            array[rng.choice([at, slice(None)])] = np.array(rng.choice(_NUMBERS)).astype(
                array.dtype
            )
        else:
            array.view(np.uint8)[at * array.itemsize + rng.randrange(array.itemsize)] ^= (
                1 << rng.randrange(8)
            )
    return array


def mutant(seed):
    """The name of a golden file, and its bytes after a few changes."""
    rng = random.Random(seed)
    path = rng.choice(FILES)
    header, arrays = archive._unzipped(path.read_bytes())
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        name, choice = rng.choice(sorted(arrays)), rng.random()
        if choice < 0.4:
            _mutate_json(header, rng)
        elif choice < 0.43 and len(arrays) > 1:
            del arrays[name]
        else:
            arrays[name] = _mutated_array(arrays[name], rng)
    return path.name, archive._zipped(header, arrays)


def is_refused(data):
    """The bytes must be refused as damaged, or give a state that can be read and saved again."""
    try:
        loaded = se.from_bytes(data)
    except se.StateError:
        return True
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert repr(loaded)
        assert se.from_bytes(loaded.to_bytes(compress=True)) == loaded
        loaded.compute().to_dict()
    return False


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    end, refused, seen = time.monotonic() + float(sys.argv[1]), 0, set()
    first = seed = int(sys.argv[2]) if sys.argv[2:] else 0
    while time.monotonic() < end:
        (name, data), start = mutant(seed), time.process_time()
        try:
            refused += is_refused(data)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (kind := (type(error), place.filename, place.lineno)) not in seen:
                seen.add(kind)
                print(f"seed {seed}, {name}: {error!r:.200} in {place}", flush=True)
        if time.process_time() - start > 1:
            print(f"seed {seed}, {name}: {time.process_time() - start:.0f} s", flush=True)
        seed += 1
    print(f"{seed - first:,} mutants, {refused:,} refused, {len(seen)} kinds of failure")
