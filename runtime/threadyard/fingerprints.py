"""Tell cheaply whether a message is as it was, so that what was made from it can be used again."""

import marshal
from collections.abc import Hashable

from langchain_core.messages import BaseMessage


def fingerprint(message: BaseMessage) -> Hashable:
    """A value that is equal only for messages that hold the same, so a change made in place is seen too.

    That of a message with more than plain data is equal to no other.
    """
    fields = message.__dict__ | (message.__pydantic_extra__ or {})
    # The bulk of a message. A string cannot change, so it need not be copied.
    text = fields.pop("content") if type(message.content) is str else None
    try:
        # Later versions write an object differently once something else refers to it.
        return type(message), text, marshal.dumps(fields, 2)
    except ValueError:
        return object()
