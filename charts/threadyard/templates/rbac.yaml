apiVersion: v1
kind: ServiceAccount
metadata:
  name: threadyard
  namespace: {{ .Release.Namespace }}
  labels: {{- include "threadyard.labels" . | nindent 4 }}
---
# RBAC cannot say "only what it made", so admission.yaml narrows every write below.
# The operator reads no Secret and no log, and cannot exec.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: threadyard-operator
  labels: {{- include "threadyard.labels" . | nindent 4 }}
rules:
  - apiGroups: [threadyard.dev]
    resources: [agentapps]
    verbs: [get, list, watch]
  - apiGroups: [threadyard.dev]
    resources: [sandboxthreads]
    verbs: [get, list, watch, delete]
  - apiGroups: [threadyard.dev]
    resources: [agentapps/status, sandboxthreads/status]
    verbs: [patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  # Changing an owner reference, as when an AgentApp is made again, needs delete.
  - apiGroups: [""]
    resources: [namespaces, pods, persistentvolumeclaims, services, serviceaccounts, configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [resourcequotas, limitranges]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [secrets, events]
    verbs: [create]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [threadyard-runtime]
    verbs: [bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: threadyard-operator
  labels: {{- include "threadyard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: threadyard-operator}
subjects:
  - {kind: ServiceAccount, name: threadyard, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: threadyard-lease
  namespace: {{ .Release.Namespace }}
  labels: {{- include "threadyard.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [threadyard]
    verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: threadyard-lease
  namespace: {{ .Release.Namespace }}
  labels: {{- include "threadyard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: threadyard-lease}
subjects:
  - {kind: ServiceAccount, name: threadyard, namespace: {{ .Release.Namespace }}}
---
# Bound to each app's runtime, in that app's sandbox namespace only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: threadyard-runtime
  labels: {{- include "threadyard.labels" . | nindent 4 }}
rules:
  - apiGroups: [threadyard.dev]
    resources: [sandboxthreads]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [pods/exec, pods/portforward]
    verbs: [get, create]
  # To find the warm Pods, and keep a shell open in those that are next.
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]
