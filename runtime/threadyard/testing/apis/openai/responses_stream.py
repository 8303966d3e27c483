"""Turn a whole response of OpenAI's Responses API into its server-sent events."""

from collections.abc import Sequence
from itertools import count

from threadyard.testing.apis.base import Stream, Wire, typed_event
from threadyard.testing.scripted.answer import ToolCall, words


class ResponseEvents:
    def __init__(self, response: Wire, calls: Sequence[ToolCall]) -> None:
        self.stream = Stream()
        self._numbers = count()
        self._calls = iter(calls)
        begun: Wire = response | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        self._frame("created", response=begun)
        self._frame("in_progress", response=begun)
        writers = {"reasoning": self._reasoning, "message": self._message, "function_call": self._call}
        for index, item in enumerate(response["output"]):
            writers[item["type"]](index, item)
            self._frame("output_item.done", output_index=index, item=item)
        self._frame(response["status"], response=response)

    def _reasoning(self, index: int, item: Wire) -> None:
        [part] = item["summary"]
        place = {"item_id": item["id"], "output_index": index, "summary_index": 0}
        self._frame(
            "output_item.added", output_index=index, item={"id": item["id"], "type": "reasoning", "summary": []}
        )
        self._frame("reasoning_summary_part.added", **place, part=part | {"text": ""})
        for word in words(part["text"]):
            self._content("reasoning_summary_text.delta", **place, delta=word)
        self._frame("reasoning_summary_text.done", **place, text=part["text"])
        self._frame("reasoning_summary_part.done", **place, part=part)

    def _message(self, index: int, item: Wire) -> None:
        [part] = item["content"]
        kind = part["type"]
        key = "refusal" if kind == "refusal" else "text"
        place = {"item_id": item["id"], "output_index": index, "content_index": 0}
        logprobs: Wire = {} if kind == "refusal" else {"logprobs": []}
        self._frame("output_item.added", output_index=index, item=item | {"status": "in_progress", "content": []})
        self._frame("content_part.added", **place, part=part | {key: ""})
        for word in words(part[key]):
            self._content(f"{kind}.delta", **place, **logprobs, delta=word)
        self._frame(f"{kind}.done", **place, **logprobs, **{key: part[key]})
        self._frame("content_part.done", **place, part=part)

    def _call(self, index: int, item: Wire) -> None:
        place = {"item_id": item["id"], "output_index": index}
        self._content("output_item.added", output_index=index, item=item | {"status": "in_progress", "arguments": ""})
        for piece in next(self._calls).pieces:
            self._content("function_call_arguments.delta", **place, delta=piece)
        self._frame("function_call_arguments.done", **place, name=item["name"], arguments=item["arguments"])

    def _frame(self, kind: str, **fields: object) -> None:
        self.stream.frame(typed_event(f"response.{kind}", sequence_number=next(self._numbers), **fields))

    def _content(self, kind: str, **fields: object) -> None:
        self.stream.content(typed_event(f"response.{kind}", sequence_number=next(self._numbers), **fields))
