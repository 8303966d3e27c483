import httpx
import pytest

from tests.testing.client import called, result, user
from tests.testing.sdks import only

GO, ID = user("go"), "abcdefgh9"


@only("mistral")
@pytest.mark.parametrize(
    ("history", "complaint"),
    [
        ([GO, called("call_0_0"), result("call_0_0")], "with a length of 9"),
        ([GO, called(ID), result(ID), GO], "Unexpected role 'user' after role 'tool'"),
        ([GO, {"role": "assistant", "content": "Hi."}], "Expected last role User or Tool"),
        ([GO, {"role": "assistant", "content": ""}, GO], "must have content or tool calls"),
    ],
)
def test_mistral_refuses(sdk, history, complaint):
    sdk.refuses(history, complaint)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"stream_options": {}}, "stream_options"),
        ({"messages": [GO | {"name": "ada"}]}, "messages.0.name"),
        ({"messages": [user([{"type": "reasoning"}])]}, "messages.0.content.0"),
    ],
)
def test_a_field_that_the_sdk_would_not_send_is_refused(model, fields, complaint):
    body = {"model": "mistral-large-latest", "messages": [GO]} | fields
    response = httpx.post(f"{model.origin}/mistral/v1/chat/completions", json=body)
    assert response.status_code == 422
    assert complaint in response.json()["message"]
