"""What the standard suite leaves out, against a real server."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from deepagents.backends.protocol import ExecuteResponse

from tests.patience import PATIENCE
from tests.python_client.served import fails
from tests.serving import until
from threadyard.client import Client
from threadyard.deepagents import ThreadyardSandbox


@pytest.fixture
def backend(client, thread):
    yield ThreadyardSandbox(client, thread)
    client.threads.delete(thread)


@pytest.fixture(params=["workspace", "outside"])
def folder(request, backend, tmp_path):
    return Path(backend.execute("pwd -P").output.strip()) if request.param == "workspace" else tmp_path


def leftovers(client, backend):
    return [name for name in client.files.list(backend.id).names if name.startswith(".")]


@pytest.mark.parametrize(
    ("command", "output", "code"),
    [
        ("echo a; echo b >&2; echo c; exit 3", "a\nb\nc\n", 3),
        ("printf 'it'\"'\"'s\\0\\377' # )", "it's\0\\xff", 0),
        ("cat <<END\nunindented\nEND", "unindented\n", 0),
        ("trap 'echo bye' EXIT; ls -A; cd /; wait", "bye\n", 0),
        ("exec echo replaced", "replaced\n", 0),
        ("", "", 0),
    ],
)
def test_a_command_behaves_as_in_a_shell(backend, command, output, code):
    assert backend.execute(command) == ExecuteResponse(output, code)


async def test_a_background_process_does_not_hold_a_command_and_may_go_on_printing(backend, tmp_path):
    later = f"until [ -e {tmp_path}/go ]; do sleep 0.02; done; seq 100000 && touch {tmp_path}/printed"
    assert await backend.aexecute(f"({later}) & echo started") == ExecuteResponse("started\n", 0)
    (tmp_path / "go").touch()
    await until((tmp_path / "printed").exists)


def test_a_command_that_times_out_gives_its_output_so_far(backend):
    assert backend.execute("echo begun; sleep 30", timeout=1) == ExecuteResponse("begun\n", 124)
    assert backend.execute("echo no limit", timeout=0).exit_code == 0
    refused = backend.execute("true", timeout=3600)
    assert (refused.exit_code, "timeout" in refused.output.lower()) == (126, True)


@pytest.mark.parametrize("size", [256 << 10, (256 << 10) + 1, 8 << 20, (8 << 20) + 1])
def test_output_is_whole_up_to_its_limit_and_leaves_no_file(client, backend, size):
    result = backend.execute(f"head -c {size} /dev/zero | tr '\\0' x")
    assert (result.truncated, "bytes left out" in result.output) == (size > 8 << 20,) * 2
    assert result.truncated or result.output == "x" * size
    assert leftovers(client, backend) == []


def test_the_apps_rules_hold(backend):
    denied = backend.execute("true && git push")
    assert (denied.exit_code, "git push" in denied.output) == (126, True)
    root = backend.execute("pwd -P").output.strip()
    assert backend.upload_files([(f"{root}/locked/file", b"")])[0].error == "permission_denied"


def test_an_app_without_commands_is_an_error_and_not_a_result(shared_server):
    with Client(shared_server.url) as client, fails(403, "sandbox_api_disabled"):
        ThreadyardSandbox(client).execute("true")


def test_each_file_has_its_own_error_and_the_others_go_through(client, backend, folder):
    backend.execute(f"cd {folder} && mkdir folder shut && touch secret && chmod 0 secret && chmod 500 shut")
    good = f"{folder}/new/it's $(a) \n"
    paths = [f"{folder}/folder", f"{folder}/secret", f"{folder}/shut/file", f"{folder}/a\0", f"{folder}/\ud800", good]
    both = ["is_directory", "permission_denied"]
    uploads = backend.upload_files([(path, b"content") for path in paths])
    assert [each.error for each in uploads] == [*both, "permission_denied", "invalid_path", "invalid_path", None]
    downloads = backend.download_files(paths)
    assert [each.error for each in downloads] == [*both, "file_not_found", "invalid_path", "invalid_path", None]
    assert (downloads[-1].content, leftovers(client, backend)) == (b"content", [])


def test_an_upload_follows_a_link_out_and_keeps_the_files_mode(backend, folder, tmp_path):
    (target := tmp_path / "target").touch(0o751)
    (folder / "link").symlink_to(target)
    assert backend.upload_files([(f"{folder}/link", b"new")])[0].error is None
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o751)
    assert backend.download_files([f"{folder}/link"])[0].content == b"new"


def test_the_async_methods_need_no_thread_and_work_in_one_loop_after_another(backend, tmp_path):
    class NoThreads(ThreadPoolExecutor):
        def submit(self, *_):
            raise AssertionError("A blocking call was sent to a thread.")

    async def work(path):
        asyncio.get_running_loop().set_default_executor(NoThreads())
        waiting = asyncio.create_task(backend.aexecute(f"until [ -e {path} ]; do sleep 0.02; done", timeout=PATIENCE))
        await asyncio.sleep(0)
        assert (await backend.awrite(path, "text")).error is None
        assert (await waiting).exit_code == 0
        assert (await backend.adownload_files([path]))[0].content == b"text"

    for name in ("first", "second"):
        asyncio.run(work(f"{tmp_path}/{name}"))
