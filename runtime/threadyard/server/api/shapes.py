"""The JSON Schemas of what the server sends. Tests hold real answers to them."""

from collections.abc import Mapping
from typing import Any

Schema = Mapping[str, Any]

TEXT: Schema = {"type": "string"}
_TIME: Schema = {"type": "string", "format": "date-time"}
_OBJECT: Schema = {"type": "object"}


def ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _record(required: Schema, **optional: Schema) -> Schema:
    properties = {**required, **optional}
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


_KIND = {"type": "string", "enum": ["request_error", "execution_error"]}
_DETAILS = {"type": "object", "properties": {"code": TEXT}, "required": ["code"]}
_CONTENT = {"anyOf": [TEXT, _list({"type": ["object", "string"]})]}
_FLAT = _record(
    {"id": _or_null(TEXT), "type": TEXT, "role": TEXT, "content": _CONTENT},
    name=TEXT,
    tool_calls=_list(_record({"id": _or_null(TEXT), "name": TEXT, "args": _OBJECT})),
    tool_call_id=TEXT,
    status={"type": "string", "enum": ["success", "error"]},
    stop_reason={"type": "string", "enum": ["length", "refusal", "content_filter", "cancelled"]},
)
_ENVELOPE = _record(
    {
        "lc": {"const": 1},
        "type": {"const": "constructor"},
        "id": _list(TEXT),
        "kwargs": {"type": "object", "properties": {"content": _CONTENT}, "required": ["content"]},
    }
)
_ADDRESS = _record({"configurable": _record({"thread_id": TEXT, "checkpoint_ns": TEXT, "checkpoint_id": TEXT})})

_COUNT: Schema = {"type": "integer"}
_COUNTS = {"type": "object", "additionalProperties": _COUNT}
_RECORDS = _list(ref("Record"))
_MEMORY = {
    "Record": _record(
        {
            **dict.fromkeys(("id", "kind", "namespace", "content", "status"), TEXT),
            **dict.fromkeys(("createdAt", "updatedAt", "effectiveAt"), _TIME),
            **dict.fromkeys(("tags", "supersedes"), _list(TEXT)),
            "data": _OBJECT,
            "source": _record({"type": TEXT, "id": TEXT}),
            "confidence": {"type": "number"},
        },
        expiresAt=_TIME,
    ),
    "Candidates": _record({"candidates": _RECORDS}),
    "Approval": _record(
        {"record": ref("Record"), "action": {"enum": ["activated", "superseded", "deduped"]}, "superseded": _RECORDS}
    ),
    "Ok": _record({"ok": {"const": True}}),
    "MemoryPage": _record({"records": _RECORDS, "total": _COUNT, "continuation": _or_null(TEXT)}),
    "Recalled": _record({"records": _RECORDS}),
    "MemoryStats": _record(
        {"total": _COUNT, **dict.fromkeys(("byStatus", "byKind", "bySourceType", "byNamespace"), _COUNTS)}
    ),
    "RecordDetail": _record({"record": ref("Record"), "wouldSupersede": _RECORDS}),
}


def shapes(message_format: str) -> Mapping[str, Schema]:
    return {
        **_MEMORY,
        "Message": _ENVELOPE if message_format == "langchain" else _FLAT,
        "AgentState": {
            "type": "object",
            "properties": {"messages": _list(ref("Message")), "interrupts": _list({})},
            "required": ["messages"],
        },
        "Output": {"anyOf": [ref("AgentState"), {"description": "The state or result of any other kind of route."}]},
        "Thread": _record(
            {
                "thread_id": TEXT,
                "created_at": _TIME,
                "updated_at": _TIME,
                "metadata": _OBJECT,
                "status": {"type": "string", "enum": ["idle", "busy", "interrupted"]},
            },
            usage=_record(
                dict.fromkeys(("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens"), _COUNT)
            ),
            last_error=TEXT,
        ),
        "ThreadPage": _record({"threads": _list(ref("Thread")), "next_cursor": _or_null(TEXT)}),
        "State": _record(
            {
                "config": _ADDRESS,
                "created_at": _or_null(TEXT),
                "metadata": _or_null(_OBJECT),
                "next": _list(TEXT),
                "parent_config": _or_null(_ADDRESS),
                "values": ref("Output"),
            }
        ),
        "PendingInterrupts": _record(
            {"interrupts": _list(_record({"interruptId": TEXT, "resumeKey": _or_null(TEXT), "value": {}}))}
        ),
        "Cancellation": _record({"thread_id": TEXT, "status": {"const": "interrupted"}}),
        "Error": _record({"error": _record({"kind": _KIND, "message": TEXT, "details": _DETAILS})}),
        "Sandbox": _record({"phase": _or_null(TEXT)}),
        "Folder": _record({"names": _list(TEXT), "folders": _list(TEXT)}),
        "Routes": _record({"routes": _list(TEXT)}),
        "Health": _record({"status": TEXT}),
        "Document": {"type": "object", "required": ["openapi", "paths"]},
    }
