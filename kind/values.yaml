# The operator's chart values on the test cluster.
image:
  repository: localhost/threadyard
  tag: dev
caps:
  # The test cluster's Pods, so that an allowlist can be tried on real packets.
  privateRanges: [10.244.0.0/16, 192.168.0.0/16]
  nodeSelectorKeys: [kubernetes.io/os, test/pool]
  tolerationKeys: [test/sandboxes]
  priorityClasses: [test-sandboxes]
  runtimeClasses: [test-sandboxes, test-absent]
  serviceNamespaces: ["*"]
