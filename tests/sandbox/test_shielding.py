"""Work that outlives a cancelled caller."""

import asyncio
import gc

from threadyard.sandbox.shielding import shielded


async def test_a_failure_that_nobody_waits_for_is_one_line_in_the_log(caplog):
    begun, may_fail = asyncio.Event(), asyncio.Event()

    async def work():
        begun.set()
        await may_fail.wait()
        raise ConnectionError("the database has gone")

    caller = asyncio.create_task(shielded(work()))
    await begun.wait()
    caller.cancel()
    await asyncio.wait([caller])
    del caller
    may_fail.set()
    await asyncio.sleep(0.01)
    gc.collect()

    about_it = [each for each in caplog.records if "the database has gone" in each.getMessage()]
    assert [(each.levelname, each.exc_info) for each in about_it] == [("WARNING", None)]
