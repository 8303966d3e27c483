"""The labels and annotations by which the operator knows its own objects. Clusters store them, so they never change."""

from threadyard.specs.status import GROUP

MANAGED_BY = "app.kubernetes.io/managed-by"
OURS = {MANAGED_BY: "threadyard"}

# A label on an app's children: its name. An annotation on a sandbox namespace: `<namespace>/<name>`.
APP = f"{GROUP}/app"
# On the objects of an app's egress proxy: the app's name. They lack APP, which the runtime's Service selects.
EGRESS = f"{GROUP}/egress"
# On a runtime's Pod: sqlite or postgres.
DATABASE = f"{GROUP}/database"
# On a check's Pod and ConfigMap: its app's name.
CHECK = f"{GROUP}/check"
# Beside it, on the objects of the check of a workspace's set-up.
SETUP_CHECK = f"{GROUP}/setup-check"
# On a runtime's Deployment: a digest of its Pod and configuration, and the models' variables that its Pods lack.
REVISION = f"{GROUP}/revision"
UNSET = f"{GROUP}/unset"
# On a runtime's Pod: it changes when a variable that was unset has been found.
RESTARTED_FOR = f"{GROUP}/restarted-for"
# A hash of the manifest that was last applied, which shows when a field was taken out of it.
DIGEST = f"{GROUP}/digest"

# On a namespace: one of the three kinds below.
SANDBOXES = f"{GROUP}/sandboxes"
OWNED, OFFERED, STANDALONE = "owned", "offered", "standalone"
DELETION_POLICY = f"{GROUP}/deletion-policy"
# Beside the policy: the app that it was recorded for, and the UIDs that the CRD and this object had then.
RECORDED_FOR = f"{GROUP}/witness"
# On a namespace, its app's. On a PVC, its thread's own.
RETENTION = f"{GROUP}/retention"

# On a Pod, PVC and NetworkPolicy: the name that the three share.
SET = f"{GROUP}/set"
# On a PVC that no thread has had.
WARM = f"{GROUP}/warm"
# On a PVC and its Pod: the SandboxThread's name.
THREAD = f"{GROUP}/thread"
THREAD_ID_DIGEST = f"{GROUP}/thread-id-digest"
# The UID of the SandboxThread that first had the PVC.
TAKEN_BY = f"{GROUP}/taken-by"
ORPHANED_AT = f"{GROUP}/orphaned-at"
# On a Pod that runs a command, which the disruption budget then selects.
BUSY = f"{GROUP}/busy"
# On a PVC, until its workspace is set up. On the Pod that does it: pending, and then done.
SETUP = f"{GROUP}/setup"
# On a PVC: the digest of the Pod that set it up.
SET_UP_AS = f"{GROUP}/set-up-as"
# On a copy of a template's files: the UID of its AgentApp or SandboxThread.
FILES = f"{GROUP}/files"
