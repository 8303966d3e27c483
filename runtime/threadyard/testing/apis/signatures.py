"""Sign what a client must send back unchanged. There is no state and no secret, so a signature outlasts a restart."""

import hashlib
import json


def sign(*parts: str) -> str:
    """32 hexadecimal digits, which are also valid base64."""
    return hashlib.sha256(json.dumps(["scripted model", *parts]).encode()).hexdigest()[:32]
