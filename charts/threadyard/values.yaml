# The operator's image, which is also the runtime of every AgentApp that names none. `make push` builds it.
image:
  repository: ""
  tag: "" # Omitted: the chart's appVersion.
  digest: "" # Wins over the tag.
  egressDigest: "" # Of the egress proxy's image, in the same repository. Omitted: the tag <tag>-egress.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica is active. A second takes over 15 seconds after a crash, unless the first has restarted, and at once on a shutdown.
replicas: 1
# A sleeping thread takes under 4 KiB, so this limit holds 50,000.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# True where admission gives each Pod its UID and groups, as on OpenShift. No Pod then asks for 1000.
clusterAssignsIds: false

# The most that the author of an AgentApp or SandboxThread may ask for. In the lists, "*" stands for any.
caps:
  # For each app's sandboxes together. An app that states no quota gets these.
  quota:
    sandboxes: 200
    workspaces: 10000
    cpu: "200"
    memory: 200Gi
    storage: 20Ti
  # Sandboxes and runtimes that run as UID 0, keep capabilities or allow privilege escalation.
  root: false
  # Private, link-local and cluster ranges that an allowlist may reach into.
  privateRanges: []
  # Node labels that a nodeSelector or an affinity may name.
  nodeSelectorKeys: [kubernetes.io/arch, kubernetes.io/os, topology.kubernetes.io/zone]
  tolerationKeys: []
  priorityClasses: []
  runtimeClasses: []
  # Namespaces whose Pods sandbox.network.services may name.
  serviceNamespaces: []
  # CSI drivers whose inline volumes runtime.volumes may name, such as secrets-store.csi.k8s.io.
  csiDrivers: []
  # A runtime.disruptionBudget that lets no Pod be evicted, so that a node's drain waits for the app's author.
  blockDrains: false

network:
  # The cluster's Pod, Service, node and API server ranges, where these are public addresses. IPv6 ones usually are.
  clusterRanges: []
  # The Pods behind the cluster's DNS Service, and the port on which they themselves listen.
  dns:
    namespace: kube-system
    podLabel: k8s-app=kube-dns
    port: 53
  # Resolvers that sandboxes may reach on port 53, beside those. Empty: those in the operator's own resolv.conf.
  resolvers: []
  # False lets sandboxes run on a cluster that does not enforce NetworkPolicy, where they can reach everything.
  requireEnforcement: true
  canaryInterval: 1h

reaper:
  # Report what would be deleted, and delete no used workspace.
  dryRun: false

# Adds both resources to the built-in admin, edit and view roles.
aggregateRoles: true

# For the operator and every AgentApp. The first two need the Prometheus Operator's CRDs.
monitoring:
  podMonitors: false
  alerts: false
  # A ConfigMap that Grafana's sidecar loads.
  dashboard: false
  # For all three, such as the label by which your Prometheus selects them.
  labels: {}
