"""Reading the fixtures that `record.py` made."""

import json
import lzma
from pathlib import Path

FOLDER = Path(__file__).parent


def recorded(kind):
    """Each release's fixture of one kind, by a name such as `patterns_0_2`."""
    return {path.name.split(".")[0]: _read(path) for path in sorted(FOLDER.glob(f"{kind}_*.json*"))}


def _read(path):
    content = path.read_bytes()
    return json.loads(lzma.decompress(content) if path.suffix == ".xz" else content)


def kept(now, stored):
    """`now` without the keys that were added after `stored`, at any depth."""
    if isinstance(now, dict) and isinstance(stored, dict):
        return {key: kept(now[key], stored[key]) for key in stored if key in now}
    if isinstance(now, list) and isinstance(stored, list) and len(now) == len(stored):
        return list(map(kept, now, stored))
    return now
