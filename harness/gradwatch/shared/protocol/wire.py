"""A message as one line of JSON. Its arrays travel beside it in a .npz file, never as pickles."""

import json
import os
import uuid
from typing import Any, Dict

from gradwatch.shared.protocol import messages

# Whatever else reaches the channel, from a sitecustomize for example, lacks this prefix.
REPLY_PREFIX = "gradwatch-reply "
_TYPES = {name: kind for name, kind in vars(messages).items() if hasattr(kind, "_fields")}


def encode(message: Any, folder: str) -> str:
    """`folder` takes the arrays' file, and must last until the line is decoded."""
    arrays: Dict[str, Any] = {}
    path = os.path.join(folder, f"{uuid.uuid4().hex}.npz")

    def tagged(value: Any) -> Any:
        if hasattr(value, "_fields"):
            return {"$type": type(value).__name__, "$fields": [tagged(part) for part in value]}
        if isinstance(value, dict):
            # A dict is sent as pairs, so that none of its keys can be mistaken for a tag.
            return {"$items": [[key, tagged(part)] for key, part in value.items()]}
        if isinstance(value, (list, tuple)):
            return [part if type(part) is str else tagged(part) for part in value]
        if hasattr(value, "__array__"):
            if value.dtype.hasobject:
                raise TypeError("An array of Python objects cannot be sent.")
            arrays[f"a{len(arrays)}"] = value
            return {"$array": f"a{len(arrays) - 1}", "$file": path}
        return value

    line = json.dumps(tagged(message))
    if arrays:
        import numpy as np

        np.savez(path, **arrays)
    return line


def decode(line: str) -> Any:
    """Return the message, and delete the file that held its arrays."""
    files: Dict[str, Any] = {}

    def untagged(value: Dict[str, Any]) -> Any:
        if "$type" in value:
            return _TYPES[value["$type"]](*value["$fields"])
        if "$items" in value:
            return dict(value["$items"])
        if value["$file"] not in files:
            import numpy as np

            with np.load(value["$file"], allow_pickle=False) as stored:
                files[value["$file"]] = dict(stored)
            os.remove(value["$file"])
        return files[value["$file"]][value["$array"]]

    return json.loads(line, object_hook=untagged)


def plain(value: Any) -> Any:
    """A message as dicts and lists, without the fields that are None."""
    if hasattr(value, "_fields"):
        return {name: plain(part) for name, part in value._asdict().items() if part is not None}
    return [plain(part) for part in value] if isinstance(value, (list, tuple)) else value
