"""Each vendor's own SDK behind one interface, so that one test can talk to every API of the scripted model.

The SDKs are imported late, as they take seconds to load and most tests here need only OpenAI's.
"""

import base64
import json
from dataclasses import dataclass
from functools import cache

import openai
import pytest

from tests.testing.client import result, user

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
FUNCTION = {"name": "read", "description": "Read a file.", "parameters": SCHEMA}
PNG = b"\x89PNG\r\n\x1a\n"
PNG_BASE64 = base64.b64encode(PNG).decode()
PNG_URL = f"data:image/png;base64,{PNG_BASE64}"


def only(*names):
    """Run a test with these SDKs alone."""
    return pytest.mark.parametrize("sdk", names, indirect=True)


def all_but(*names):
    return only(*(name for name in SDKS if name not in names))


@dataclass
class Reply:
    history: list
    """The answer as it is sent back."""
    text: str
    reasoning: str
    calls: list
    """The id, name and arguments of each."""
    finish: str | None
    usage: tuple
    """All input tokens, those that were cached, and all output tokens."""
    raw: object = None


class Sdk:
    def close(self):
        self.client.close()

    def user(self, text):
        return user(text)

    def assistant(self, text):
        return {"role": "assistant", "content": text}

    def answered(self, reply, *texts):
        """The reply and the results of its calls."""
        return [*reply.history, *self.results(reply.calls, texts or ["ok"] * len(reply.calls))]

    def refusal(self, history, **options):
        """The status and the text of the error that the SDK raises."""
        with pytest.raises(self.error) as caught:
            self.send(history, **options)
        return self.status(caught.value), f"{caught.value} {getattr(caught.value, 'body', '')}"

    def refuses(self, history, complaint, *, status=400, **options):
        given, text = self.refusal(history, **options)
        assert complaint in text, text
        assert given == status, given

    def status(self, error):
        return error.status_code


class Chat(Sdk):
    model = "gpt-5.4-mini"
    finishes = ("stop", "tool_calls", "length", "stop", "content_filter")
    overflow = "context_length_exceeded"
    error = openai.APIStatusError

    def __init__(self, origin, key="dummy"):
        self.client = openai.OpenAI(base_url=f"{origin}/v1", api_key=key, max_retries=0)

    def image(self, text):
        return user([{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": PNG_URL}}])

    def results(self, calls, texts):
        return [result(id, text) for (id, _, _), text in zip(calls, texts, strict=False)]

    def send(self, history, stream=False, **options):
        request = {"model": self.model, "messages": history, "tools": [{"type": "function", "function": FUNCTION}]}
        if stream:
            request["stream_options"] = {"include_usage": True}
            chunks = self.client.chat.completions.create(**request | options, stream=True)
            return self._joined([chunk.to_dict() for chunk in chunks])
        answer = self.client.chat.completions.create(**request | options).to_dict()
        return self._reply(answer["choices"][0]["message"], answer["choices"][0]["finish_reason"], answer["usage"])

    def _joined(self, chunks):
        message, calls, finish = {"role": "assistant"}, {}, None
        for choice in (choice for chunk in chunks for choice in chunk["choices"]):
            finish = choice["finish_reason"]
            for key in choice["delta"].keys() & {"content", "reasoning_content", "refusal"}:
                message[key] = message.get(key, "") + choice["delta"][key]
            for call in choice["delta"].get("tool_calls", ()):
                if calls.setdefault(index := call.pop("index"), call) is not call:
                    calls[index]["function"]["arguments"] += call["function"]["arguments"]
        return self._reply(
            message | ({"tool_calls": [*calls.values()]} if calls else {}), finish, chunks[-1].get("usage")
        )

    def _reply(self, message, finish, usage):
        calls = [
            (call.get("id"), call["function"]["name"], json.loads(call["function"]["arguments"]))
            for call in message.get("tool_calls") or ()
        ]
        used = usage and (
            usage["prompt_tokens"],
            usage["prompt_tokens_details"]["cached_tokens"],
            usage["completion_tokens"],
        )
        text, reasoning = message.get("content") or message.get("refusal") or "", message.get("reasoning_content", "")
        # OpenAI's own models have no such field.
        sent_back = {key: value for key, value in message.items() if key != "reasoning_content"}
        return Reply([sent_back], text, reasoning, calls, finish, used, message)


class Responses(Chat):
    finishes = ("completed", "completed", "max_output_tokens", "completed", "content_filter")

    def image(self, text):
        return user([{"type": "input_text", "text": text}, {"type": "input_image", "image_url": PNG_URL}])

    def results(self, calls, texts):
        pairs = zip(calls, texts, strict=False)
        return [{"type": "function_call_output", "call_id": id, "output": text} for (id, _, _), text in pairs]

    def send(self, history, stream=False, **options):
        tools = [{"type": "function", **FUNCTION}]
        request = {"model": self.model, "input": history, "tools": tools, "store": False} | options
        if not stream:
            return self._from_response(self.client.responses.create(**request))
        events = list(self.client.responses.create(**request, stream=True))
        text = "".join(
            each.delta for each in events if each.type in ("response.output_text.delta", "response.refusal.delta")
        )
        if not hasattr(events[-1], "response"):
            return Reply([], text, "", [], None, None)
        reply = self._from_response(events[-1].response)
        assert reply.text == text
        return reply

    def _from_response(self, response):
        items = [item.to_dict(exclude_none=True) for item in response.output]
        parts = [part for item in items for part in item.get("content", ())]
        used = response.usage
        return Reply(
            items,
            "".join(part.get("text", part.get("refusal")) for part in parts),
            "".join(part["text"] for item in items for part in item.get("summary", ())),
            [(item.get("call_id"), item["name"], json.loads(item["arguments"])) for item in items if "name" in item],
            response.incomplete_details.reason if response.incomplete_details else response.status,
            (used.input_tokens, used.input_tokens_details.cached_tokens, used.output_tokens),
            response,
        )


class AzureChat(Chat):
    def __init__(self, origin, key="dummy"):
        super().__init__(f"{origin}/openai", key)


class AzureResponses(Responses):
    def __init__(self, origin, key="dummy"):
        # This client sends the key in Azure's own header.
        self.client = openai.AzureOpenAI(base_url=f"{origin}/openai/v1", api_key=key, api_version="v1", max_retries=0)


class Mistral(Chat):
    model = "mistral-large-latest"
    finishes = ("stop", "tool_calls", "length", "stop", "stop")
    overflow = "too large for model with"

    def __init__(self, origin, key="dummy"):
        from mistralai.client import Mistral, errors

        self.error = errors.MistralError
        self.client = Mistral(api_key=key, server_url=f"{origin}/mistral")

    def close(self):
        self.client.__exit__(None, None, None)

    def send(self, history, stream=False, **options):
        request = {"model": self.model, "messages": history, "tools": [{"type": "function", "function": FUNCTION}]}
        method = self.client.chat.stream if stream else self.client.chat.complete
        answer = method(**request | options)
        chunks = [event.data.model_dump() for event in answer] if stream else [answer.model_dump()]
        pieces = [chunk["choices"][0]["delta" if stream else "message"] for chunk in chunks]
        contents = [piece["content"] for piece in pieces if piece["content"]]
        parts = [part for each in contents for part in ([{"text": each}] if isinstance(each, str) else each)]
        message = {
            "role": "assistant",
            "content": "".join(part.get("text", "") for part in parts),
            "reasoning_content": "".join(inner["text"] for part in parts for inner in part.get("thinking", ())),
            "tool_calls": [call for piece in pieces for call in piece.get("tool_calls") or ()] or None,
        }
        return self._reply(message, chunks[-1]["choices"][0]["finish_reason"], chunks[-1].get("usage"))


class Anthropic(Sdk):
    model = "claude-fable-5-1"
    finishes = ("end_turn", "tool_use", "max_tokens", "refusal", "refusal")
    overflow = "prompt is too long"

    def __init__(self, origin, key="dummy"):
        import anthropic

        self.error = anthropic.APIStatusError
        self.client = self._connect(anthropic, origin, key)

    def _connect(self, anthropic, origin, key):
        return anthropic.Anthropic(base_url=origin, api_key=key, max_retries=0)

    def image(self, text):
        source = {"type": "base64", "media_type": "image/png", "data": PNG_BASE64}
        return user([{"type": "text", "text": text}, {"type": "image", "source": source}])

    def results(self, calls, texts):
        pairs = zip(calls, texts, strict=False)
        return [user([{"type": "tool_result", "tool_use_id": id, "content": text} for (id, _, _), text in pairs])]

    def send(self, history, stream=False, **options):
        tools = [{"name": "read", "input_schema": SCHEMA}]
        request = {"model": self.model, "messages": history, "tools": tools, "max_tokens": 100}
        request |= {"cache_control": {"type": "ephemeral"}} | options
        messages = self.client.beta.messages if "betas" in options else self.client.messages
        if stream:
            with messages.stream(**request) as events:
                message = events.get_final_message()
        else:
            message = messages.create(**request)
        blocks, used = [block.to_dict(exclude_none=True) for block in message.content], message.usage
        read = used.cache_read_input_tokens
        return Reply(
            [self.assistant(blocks)],
            "".join(block.get("text", "") for block in blocks),
            "".join(block.get("thinking", "") for block in blocks),
            [(block.get("id"), block["name"], block["input"]) for block in blocks if "name" in block],
            message.stop_reason,
            (used.input_tokens + used.cache_creation_input_tokens + read, read, used.output_tokens),
            message,
        )


class AnthropicOnVertex(Anthropic):
    def _connect(self, anthropic, origin, key):
        return anthropic.AnthropicVertex(
            base_url=f"{origin}/v1", project_id="project", region="global", access_token=key, max_retries=0
        )


class Gemini(Sdk):
    model = "gemini-3.1-pro-preview"
    finishes = ("STOP", "STOP", "MAX_TOKENS", "PROHIBITED_CONTENT", "SAFETY")
    overflow = "exceeds the maximum number of tokens allowed"

    def __init__(self, origin, key="dummy"):
        from google import genai

        self.error = genai.errors.APIError
        self.client = genai.Client(
            http_options={"base_url": origin, "retry_options": {"attempts": 1}}, **self._identity(key)
        )

    def _identity(self, key):
        return {"vertexai": False, "api_key": key}

    def status(self, error):
        return error.code

    def user(self, text):
        return {"role": "user", "parts": [{"text": text}]}

    def assistant(self, text):
        return {"role": "model", "parts": [{"text": text}]}

    def image(self, text):
        return {"role": "user", "parts": [{"text": text}, {"inline_data": {"mime_type": "image/png", "data": PNG}}]}

    def results(self, calls, texts):
        pairs = zip(calls, texts, strict=False)
        responses = [{"id": id, "name": name, "response": {"output": text}} for (id, name, _), text in pairs]
        return [{"role": "user", "parts": [{"function_response": each} for each in responses]}]

    def send(self, history, stream=False, model=None, **options):
        config = {"tools": [{"function_declarations": [FUNCTION]}], "automatic_function_calling": {"disable": True}}
        request = {"model": model or self.model, "contents": history, "config": config | options}
        models = self.client.models
        chunks = list(models.generate_content_stream(**request)) if stream else [models.generate_content(**request)]
        parts, last = [part for chunk in chunks for part in chunk.parts or ()], chunks[-1]
        calls, used = [part.function_call for part in parts if part.function_call], last.usage_metadata
        finish = last.candidates[0].finish_reason if last.candidates else last.prompt_feedback.block_reason
        return Reply(
            [{"role": "model", "parts": [part.model_dump(exclude_none=True) for part in parts]}],
            "".join(part.text or "" for part in parts if not part.thought),
            "".join(part.text for part in parts if part.thought),
            [(call.id, call.name, call.args) for call in calls],
            finish and finish.value,
            used
            and (
                used.prompt_token_count,
                used.cached_content_token_count or 0,
                (used.candidates_token_count or 0) + (used.thoughts_token_count or 0),
            ),
            last,
        )


class GeminiOnVertex(Gemini):
    def _identity(self, key):
        from google.oauth2.credentials import Credentials

        return {"vertexai": True, "project": "project", "location": "global", "credentials": Credentials(key)}


class Ollama(Sdk):
    model = "qwen3"
    finishes = ("stop", "stop", "length", "stop", "stop")

    def __init__(self, origin, key="dummy"):
        import ollama

        self.error = ollama.ResponseError
        self.client = ollama.Client(origin, headers={"Authorization": f"Bearer {key}"})

    def image(self, text):
        return user(text) | {"images": [PNG]}

    def results(self, calls, texts):
        return [{"role": "tool", "content": text} for text in texts]

    def send(self, history, stream=False, **options):
        request = {"model": self.model, "messages": history, "tools": [{"type": "function", "function": FUNCTION}]}
        answer = self.client.chat(**request | options, stream=stream)
        chunks = list(answer) if stream else [answer]
        text = "".join(chunk.message.content for chunk in chunks)
        calls = [call for chunk in chunks for call in chunk.message.tool_calls or ()]
        return Reply(
            [self.assistant(text) | {"tool_calls": calls}],
            text,
            "".join(chunk.message.thinking or "" for chunk in chunks),
            [(None, call.function.name, call.function.arguments) for call in calls],
            chunks[-1].done_reason,
            (chunks[-1].prompt_eval_count, 0, chunks[-1].eval_count),
        )


@cache
def _aws_session(key):
    """Shared, since each one reads megabytes of service descriptions."""
    import boto3

    return boto3.Session(aws_access_key_id=key, aws_secret_access_key="dummy", region_name="us-east-1")


class Bedrock(Sdk):
    model = "global.anthropic.claude-fable-5-1"
    finishes = ("end_turn", "tool_use", "max_tokens", "content_filtered", "content_filtered")
    overflow = "prompt is too long"

    def __init__(self, origin, key="dummy"):
        from botocore.config import Config
        from botocore.exceptions import ClientError

        self.error = ClientError
        config = Config(retries={"total_max_attempts": 1}, parameter_validation=False)
        self.client = _aws_session(key).client("bedrock-runtime", endpoint_url=origin, config=config)

    def status(self, error):
        return error.response["ResponseMetadata"]["HTTPStatusCode"]

    def user(self, text):
        return user([{"text": text}])

    def assistant(self, text):
        return {"role": "assistant", "content": [{"text": text}]}

    def image(self, text):
        return user([{"text": text}, {"image": {"format": "png", "source": {"bytes": PNG}}}])

    def results(self, calls, texts):
        pairs = zip(calls, texts, strict=False)
        return [user([{"toolResult": {"toolUseId": id, "content": [{"text": text}]}} for (id, _, _), text in pairs])]

    def send(self, history, stream=False, model=None, **options):
        tools = [{"toolSpec": {"name": "read", "inputSchema": {"json": SCHEMA}}}, {"cachePoint": {"type": "default"}}]
        request = {"modelId": model or self.model, "messages": history, "toolConfig": {"tools": tools}} | options
        request = {key: value for key, value in request.items() if value is not None}
        answer = self._joined(self.client.converse_stream(**request)) if stream else self.client.converse(**request)
        message, used = answer["output"]["message"], answer.get("usage", {})
        blocks, read = message["content"], used.get("cacheReadInputTokens", 0)
        calls = [block["toolUse"] for block in blocks if "toolUse" in block]
        return Reply(
            [message],
            "".join(block.get("text", "") for block in blocks),
            "".join(each["reasoningContent"]["reasoningText"]["text"] for each in blocks if "reasoningContent" in each),
            [(call.get("toolUseId"), call["name"], call["input"]) for call in calls],
            answer.get("stopReason"),
            used and (used["inputTokens"] + used.get("cacheWriteInputTokens", 0) + read, read, used["outputTokens"]),
        )

    def _joined(self, response):
        answer, blocks = {}, {}
        for event in response["stream"]:
            [fields] = event.values()
            answer |= fields
            for kind, piece in (fields.get("start") or fields.get("delta") or {}).items():
                block = blocks.setdefault((fields["contentBlockIndex"], kind), {})
                for key, text in ({"text": piece} if kind == "text" else piece).items():
                    block[key] = block.get(key, "") + text
        whole = {
            "text": lambda block: block["text"],
            "reasoningContent": lambda block: {"reasoningText": block},
            "toolUse": lambda block: block | {"input": json.loads(block["input"])},
        }
        content = [{kind: whole[kind](block)} for (_, kind), block in blocks.items()]
        return answer | {"output": {"message": {"role": "assistant", "content": content}}}


SDKS = {
    "chat": Chat,
    "azure-chat": AzureChat,
    "responses": Responses,
    "azure-responses": AzureResponses,
    "anthropic": Anthropic,
    "vertex-anthropic": AnthropicOnVertex,
    "gemini": Gemini,
    "vertex-gemini": GeminiOnVertex,
    "ollama": Ollama,
    "mistral": Mistral,
    "bedrock": Bedrock,
}
