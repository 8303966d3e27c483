import os

# Only engine.sh sets this, so that no test reaches whichever engine happens to be current.
collect_ignore_glob = [] if "THREADYARD_TEST_ENGINE" in os.environ else ["*"]
