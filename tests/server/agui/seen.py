"""Read what a page has seen."""


def said(messages):
    return [each["content"] for each in messages if each["role"] in ("user", "assistant") and each.get("content")]


def kinds(events):
    return [event["type"] for event in events]


def calls(messages):
    return [call for message in messages for call in message.get("toolCalls", [])]


async def stored(server, thread):
    async with server.client() as api:
        return said(await api.messages(thread))
