"""What every reconciler uses: the cache, the work queue, conditions, API writes and shared parts of Pods."""
