"""The app's `src/middleware.py` in the soak that must fail. Importing it takes fencing out of the replica."""

from threadyard import allow
from threadyard.runs.execution import Execution
from threadyard.sandbox import service
from threadyard.storage import fence
from threadyard.storage.engines.dialects import insert_new
from threadyard.storage.history.checkpoints import Addition

fence.check = lambda connection, lease: None
fence.insert_if_held = lambda connection, table, lease, row: bool(
    connection.execute(insert_new(connection, table), row).rowcount
)
Addition.fits_one_statement = False
service.Fence = lambda check_lease: None
# A replica that wakes also stops the runs that it has lost. That races with their next write, and sometimes wins.
Execution.hand_over = lambda self: None


def middleware(request):
    return allow()
