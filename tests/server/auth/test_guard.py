import pytest

from tests.client import code
from tests.serving import CODER
from threadyard.server.api.threads import router

ENDPOINTS = [(method, route.path.format(thread_id="t")) for route in router.routes for method in route.methods]


async def test_only_the_probes_answer_without_the_token(start_server):
    server = start_server(CODER, THREADYARD_TOKEN="correct-horse")
    others = [
        ("GET", "/nowhere"),
        ("GET", "/healthz/"),
        ("GET", "/threads/healthz"),
        ("GET", "/healthz%2F..%2Fthreads"),
    ]

    async with server.client() as api:
        for method, path in ENDPOINTS + others:
            for value in (None, b"Bearer", b"Bearer correct-hors", b"Basic correct-horse", b"Bearer \xff"):
                response = await api.request(method, path, headers={"authorization": value} if value else {})
                assert code(response) == (401, "unauthorized"), (method, path, value)
        assert [(await api.get(probe)).status_code for probe in ("/healthz", "/readyz")] == [200, 200]
        assert server.query("SELECT id FROM threads") == []
        headers = {"authorization": "bearer correct-horse", "host": "agents.example"}
        assert (await api.post("/threads", headers=headers)).status_code == 200


async def test_a_token_file_is_followed_as_it_changes_and_fails_closed(start_server, tmp_path):
    file = tmp_path / "token"
    server = start_server(CODER, THREADYARD_TOKEN_FILE=str(file))

    async def admitted():
        async with server.client() as api:
            values = ("Bearer", "Bearer old", "Bearer new")
            return [v for v in values if (await api.post("/threads", headers={"authorization": v})).is_success]

    assert await admitted() == []
    for content, expected in [("old\n", ["Bearer old"]), ("\ufeffnew\r\n", ["Bearer new"]), ("\n", [])]:
        file.write_text(content)
        assert await admitted() == expected


@pytest.mark.parametrize(
    ("headers", "refusal"),
    [
        ({"host": "rebound.example:8000"}, "host_not_allowed"),
        ({"host": "127.0.0.1.example"}, "host_not_allowed"),
        ({"origin": "https://site.example"}, "origin_not_allowed"),
        ({"origin": "null"}, "origin_not_allowed"),
        ({"host": "localhost:8000", "origin": "http://localhost:3000"}, "origin_not_allowed"),
    ],
)
async def test_a_server_with_no_token_refuses_other_sites_pages(api, headers, refusal):
    for method, path in ENDPOINTS:
        assert code(await api.request(method, path, headers=headers)) == (403, refusal)


@pytest.mark.parametrize("host", ["localhost", "localhost:8000", "127.0.0.1:8000", "[::1]:8000"])
async def test_a_server_with_no_token_answers_to_every_name_of_loopback(api, host):
    assert (await api.post("/threads", headers={"host": host, "origin": f"http://{host}"})).status_code == 200
