"""The endpoints under /admin. Each needs an administrator, and leaves an entry in the audit trail."""
