"""The ordinary OpenAI client, pointed at a scripted model."""

import openai

from tests.patience import PATIENCE


def user(text):
    return {"role": "user", "content": text}


def called(*ids):
    calls = [{"id": id, "type": "function", "function": {"name": "tool", "arguments": "{}"}} for id in ids]
    return {"role": "assistant", "tool_calls": calls}


def result(id, text="ok"):
    return {"role": "tool", "tool_call_id": id, "content": text}


def connect(url, api_key="unused", max_retries=0):
    return openai.OpenAI(base_url=url, api_key=api_key, max_retries=max_retries, timeout=PATIENCE)


def ask(client, *messages, model="gpt-5.4-mini", stream=False):
    """The assistant's message, put together by the client if it was streamed."""
    if not stream:
        return client.chat.completions.create(model=model, messages=messages).choices[0].message
    with client.chat.completions.stream(model=model, messages=messages) as events:
        return events.get_final_completion().choices[0].message
