# Generated from threadyard.specs by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxthreads.threadyard.dev
  labels:
    threadyard.dev/crd: 'true'
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: threadyard.dev
  scope: Namespaced
  names:
    kind: SandboxThread
    plural: sandboxthreads
    singular: sandboxthread
    shortNames:
    - sbt
    categories:
    - threadyard
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Thread
      type: string
      jsonPath: .spec.threadId
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Pod
      type: string
      jsonPath: .status.podName
    - name: Active until
      type: string
      jsonPath: .spec.activeUntil
      priority: 1
    - name: Claim
      type: string
      jsonPath: .status.claimName
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: 'One thread''s sandbox: a Pod that sleeps when idle, its workspace and its network policy.'
        required:
        - spec
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: 'metadata.name becomes a label''s value: at most 63 characters'
        properties:
          metadata:
            type: object
          spec:
            properties:
              threadId:
                description: The conversation thread that this sandbox serves. Any text.
                maxLength: 1024
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              activeUntil:
                format: date-time
                type: string
                description: 'The Pod runs until then, and moving it forward wakes the sandbox. Omitted: until deleted.'
              retention:
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 10m or 168h, up to 87600h, or forever
                  rule: self.matches(r'^(forever|([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') &&
                    (self == 'forever' || duration(self) <= duration('87600h'))
                description: 'How long the workspace outlives its last use, such as 168h, or forever. Omitted: the app''s,
                  or 168h.'
              sandbox:
                properties:
                  imagePullPolicy:
                    enum:
                    - Always
                    - IfNotPresent
                    - Never
                    type: string
                    description: When the node pulls the image.
                  imagePullSecrets:
                    description: 'Registry credentials: Secrets in the namespace where the Pod runs.'
                    items:
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Labels that the node must have. The administrator must allow each key.
                    maxProperties: 64
                    type: object
                  tolerations:
                    description: Taints that the Pod tolerates. The administrator must allow each key.
                    items:
                      properties:
                        key:
                          type: string
                          description: 'The taint''s key. Omitted, with Exists: every taint.'
                        operator:
                          enum:
                          - Equal
                          - Exists
                          type: string
                          description: Whether the value must match.
                        value:
                          type: string
                          description: The taint's value.
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                          description: 'The taint''s effect. Omitted: all.'
                        tolerationSeconds:
                          type: integer
                          description: How long the Pod stays on a node with a NoExecute taint.
                      type: object
                    maxItems: 64
                    type: array
                  priorityClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: The Pod's PriorityClass. The administrator must allow it.
                  runtimeClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: The Pod's RuntimeClass, such as gvisor. The administrator must allow it.
                  files:
                    description: Files that each new workspace starts with, of up to 1 MiB together.
                    items:
                      properties:
                        path:
                          description: Where it goes, relative to the workspace. Its folders are made.
                          maxLength: 512
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a relative path inside the workspace, with no .. and no control characters
                            rule: '!self.matches(r''^/|(^|/)\.\.(/|$)|[\x00-\x1f]'')'
                        content:
                          type: string
                          description: Its text.
                        configMap:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            key:
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                              description: 'The key, of data or binaryData, that holds the file. Omitted: each key is a file,
                                and path is their folder.'
                          required:
                          - name
                          type: object
                          description: A ConfigMap in the AgentApp's namespace, in place of content. Every command can read
                            what is copied.
                        executable:
                          default: false
                          description: Whether it can be run.
                          type: boolean
                      required:
                      - path
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of content and configMap
                        rule: has(self.content) != has(self.configMap)
                      - fieldPath: .path
                        message: must name a file, unless it is for a whole ConfigMap
                        rule: (has(self.configMap) && !has(self.configMap.key)) || !self.path.matches(r'(^|/)\.?$')
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - path
                    x-kubernetes-list-type: map
                  setup:
                    maxLength: 32000
                    pattern: ^[^\x00]*$
                    type: string
                    description: 'A script that runs once in each new workspace, after files: with sh -e, or the shell that
                      its #! line names.'
                  setupTimeout:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                      rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('87600h')
                    description: 'How long the script may run. Omitted: 5m.'
                  image:
                    default: python:3.12
                    description: Any image with a POSIX sh and core utilities. Its entrypoint is not run. The default has
                      pip, Git and a compiler.
                    maxLength: 512
                    pattern: ^\S+$
                    type: string
                  env:
                    description: Variables for every command, beside HOME=/workspace. Nothing is inherited from the runtime,
                      and Secrets cannot be named, since every command could read them.
                    items:
                      properties:
                        name:
                          description: The variable's name.
                          maxLength: 253
                          pattern: ^[A-Za-z_][A-Za-z0-9_.-]*$
                          type: string
                        value:
                          description: Its value, taken literally. Every command can read it.
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  resources:
                    properties:
                      requests:
                        properties:
                          cpu:
                            maxLength: 32
                            minimum: 0
                            pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Cores, such as 500m or 2.
                          memory:
                            maxLength: 32
                            minimum: 0
                            pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Memory, such as 512Mi.
                          ephemeral-storage:
                            maxLength: 32
                            minimum: 0
                            pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Scratch space on the node, such as 1Gi.
                        type: object
                        description: What the scheduler reserves.
                      limits:
                        properties:
                          cpu:
                            maxLength: 32
                            minimum: 0
                            pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Cores, such as 500m or 2.
                          memory:
                            maxLength: 32
                            minimum: 0
                            pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Memory, such as 512Mi.
                          ephemeral-storage:
                            maxLength: 32
                            minimum: 0
                            pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Scratch space on the node, such as 1Gi.
                        type: object
                        description: The most that may be used.
                        x-kubernetes-validations:
                        - fieldPath: .cpu
                          message: 'must be above zero: to Kubernetes, zero is no limit and takes no quota'
                          rule: '!has(self.cpu) || sign(quantity(string(self.cpu))) > 0'
                        - fieldPath: .memory
                          message: 'must be above zero: to Kubernetes, zero is no limit and takes no quota'
                          rule: '!has(self.memory) || sign(quantity(string(self.memory))) > 0'
                        - fieldPath: .ephemeral-storage
                          message: 'must be above zero: to Kubernetes, zero is no limit and takes no quota'
                          rule: '!has(self.ephemeral__dash__storage) || sign(quantity(string(self.ephemeral__dash__storage)))
                            > 0'
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .requests.cpu
                      message: must not exceed its limit
                      rule: '!(has(self.requests) && has(self.limits) && has(self.requests.cpu) && has(self.limits.cpu)) ||
                        quantity(string(self.requests.cpu)).compareTo(quantity(string(self.limits.cpu))) <= 0'
                    - fieldPath: .requests.memory
                      message: must not exceed its limit
                      rule: '!(has(self.requests) && has(self.limits) && has(self.requests.memory) && has(self.limits.memory))
                        || quantity(string(self.requests.memory)).compareTo(quantity(string(self.limits.memory))) <= 0'
                    default: {}
                    description: 'The Pod''s requests and limits. Each omitted amount gets its own default: requests of 100m
                      and 128Mi, and limits of 1 core, 512Mi and 1Gi of ephemeral-storage, against which /tmp counts.'
                  workspace:
                    properties:
                      size:
                        default: 2Gi
                        description: The size to request. It applies to volumes made from now on.
                        maxLength: 32
                        minimum: 0
                        pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be above zero
                          rule: sign(quantity(string(self))) > 0
                      storageClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                        description: 'The StorageClass of volumes made from now on. Omitted: the cluster''s default.'
                    type: object
                    default: {}
                    description: The thread's disk, mounted at /workspace.
                  network:
                    properties:
                      mode:
                        default: deny
                        description: With deny, only what is listed is reachable. With allow, every public address is, except
                          the denylist.
                        enum:
                        - deny
                        - allow
                        type: string
                      allowlist:
                        description: Ranges reachable in deny mode. The administrator must allow private ones.
                        items:
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be an address or a CIDR range with no host bits, such as 198.51.100.0/24: a NetworkPolicy
                              cannot match a hostname'
                            rule: isIP(self) || (isCIDR(self) && cidr(self) == cidr(self).masked())
                        maxItems: 256
                        type: array
                      denylist:
                        description: Ranges closed in allow mode, beside the private, link-local and cluster ones.
                        items:
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be an address or a CIDR range with no host bits, such as 198.51.100.0/24: a NetworkPolicy
                              cannot match a hostname'
                            rule: isIP(self) || (isCIDR(self) && cidr(self) == cidr(self).masked())
                        maxItems: 256
                        type: array
                      hosts:
                        description: Hosts reachable through the app's egress proxy, such as *.example.com. With no :port,
                          on 80 and 443.
                        items:
                          maxLength: 259
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be a full hostname in lower case, such as git.example.com, *.example.com or git.example.com:8443,
                              with no scheme or path: an address goes in allowlist'
                            rule: self.matches(r'^(\*\.)?([a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{0,62}(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$')
                        maxItems: 256
                        type: array
                      credentials:
                        description: Headers that the proxy adds to HTTPS requests to these hosts. No sandbox holds their
                          values.
                        items:
                          properties:
                            host:
                              description: An entry of hosts, spelled as it is there. Only its HTTPS requests get the header.
                              maxLength: 259
                              type: string
                              x-kubernetes-validations:
                              - message: must be one host, such as git.example.com, with no *
                                rule: self.matches(r'^([a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{0,62}(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$')
                            header:
                              default: Authorization
                              description: The header to set. It replaces one that the sandbox sent.
                              maxLength: 128
                              pattern: ^[A-Za-z0-9_-]+$
                              type: string
                            valueFrom:
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                key:
                                  description: The key to read.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: A Secret in the app's namespace, and its key that holds the value.
                            prefix:
                              maxLength: 128
                              pattern: ^[ -~]*$
                              type: string
                              description: Text to put before the value, such as "Bearer " with its space.
                            username:
                              maxLength: 256
                              pattern: ^[ -9;-~]*$
                              type: string
                              description: Sends the value as this user's password, in Basic authentication, which is what
                                Git servers take.
                          required:
                          - host
                          - valueFrom
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .username
                            message: cannot be set with prefix
                            rule: '!(has(self.prefix) && has(self.username))'
                          - fieldPath: .host
                            message: a credential is sent only over HTTPS
                            rule: '!self.host.endsWith('':80'')'
                          - fieldPath: .header
                            message: is not one that can be set
                            rule: '!(self.header.lowerAscii() in [''host'', ''content-length'', ''transfer-encoding'', ''connection'',
                              ''upgrade'', ''expect''])'
                        maxItems: 32
                        type: array
                        x-kubernetes-list-map-keys:
                        - host
                        - header
                        x-kubernetes-list-type: map
                      caBundle:
                        maxLength: 65536
                        type: string
                        description: Certificates in PEM of private CAs that sign the hosts' own. The proxy and the sandboxes
                          trust them.
                      services:
                        description: Pods in the cluster that are reachable directly, such as a package mirror.
                        items:
                          properties:
                            namespace:
                              description: Their namespace. The administrator must allow it.
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            labels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that the Pods all have.
                              maxProperties: 16
                              minProperties: 1
                              type: object
                            ports:
                              description: 'The TCP ports on which the Pods themselves listen. Omitted: all ports.'
                              items:
                                maximum: 65535
                                minimum: 1
                                type: integer
                              maxItems: 32
                              type: array
                          required:
                          - namespace
                          - labels
                          type: object
                        maxItems: 32
                        type: array
                      dns:
                        default: true
                        description: Whether the cluster's resolver is reachable. Queries can carry data out, so with hosts
                          alone it never is.
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .allowlist
                      message: needs mode deny
                      rule: self.mode == 'deny' || !has(self.allowlist) || size(self.allowlist) == 0
                    - fieldPath: .denylist
                      message: needs mode allow
                      rule: self.mode == 'allow' || !has(self.denylist) || size(self.denylist) == 0
                    - fieldPath: .hosts
                      message: needs mode deny
                      rule: self.mode == 'deny' || !has(self.hosts) || size(self.hosts) == 0
                    - fieldPath: .credentials
                      message: each host must also be in hosts, spelled the same
                      rule: '!has(self.credentials) || self.credentials.all(each, has(self.hosts) && each.host in self.hosts)'
                    - fieldPath: .caBundle
                      message: needs hosts
                      rule: '!has(self.caBundle) || (has(self.hosts) && size(self.hosts) > 0)'
                    default: {}
                    description: What commands may reach. Nothing may reach them. A change applies at once.
                  security:
                    description: The Pod's user and privileges. To limit its processes, set the kubelet's podPidsLimit.
                    properties:
                      runAsUser:
                        default: 1000
                        description: The UID of commands. The administrator must allow 0.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      runAsGroup:
                        default: 1000
                        description: The GID of commands, and the group of the workspace's files.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      readOnlyRootFilesystem:
                        default: true
                        description: Whether only the workspace and scratch space are writable.
                        type: boolean
                      dropAllCapabilities:
                        default: true
                        description: False keeps the container runtime's default capabilities. The administrator must allow
                          it.
                        type: boolean
                      allowPrivilegeEscalation:
                        default: false
                        description: True lets setuid programs gain privileges. The administrator must allow it.
                        type: boolean
                    type: object
                    default: {}
                type: object
                description: The Pod, workspace and network of a standalone sandbox. Refused in an app's namespace.
                x-kubernetes-validations:
                - fieldPath: .files
                  message: only an AgentApp can take files from a ConfigMap. Give their content
                  rule: '!has(self.files) || self.files.all(file, !has(file.configMap))'
                - fieldPath: .network.hosts
                  message: needs an AgentApp, for which the operator runs an egress proxy
                  rule: '!has(self.network.hosts) || size(self.network.hosts) == 0'
            required:
            - threadId
            type: object
            description: What is wanted.
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this status describes.
              conditions:
                description: Ready, and the conditions that explain it.
                items:
                  properties:
                    type:
                      description: The aspect that this condition reports on.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, as one CamelCase word for programs.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this condition describes.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              phase:
                enum:
                - Pending
                - Running
                - Suspended
                - Failed
                - Expired
                type: string
                description: Pending may pass by itself, Failed needs someone to act, and Expired is final unless the PVC
                  is restored.
              podName:
                type: string
                description: The Pod, while there is one.
              containerId:
                type: string
                description: The running container. When it changes, the sandbox's processes were lost.
              claimName:
                type: string
                description: The workspace's PersistentVolumeClaim. No two workspaces have the same name.
              suspendedAt:
                format: date-time
                type: string
                description: When the operator put the sandbox to sleep.
              lastTermination:
                properties:
                  containerId:
                    description: The container that ended.
                    type: string
                  reason:
                    description: Why, as one CamelCase word for programs, such as OOMKilled, Evicted or PodDeleted.
                    type: string
                  message:
                    description: Why, for people, with any limit that was passed.
                    type: string
                required:
                - containerId
                - reason
                - message
                type: object
                description: The last time that a running container ended, other than by going to sleep.
            type: object
            description: What the operator last observed.
