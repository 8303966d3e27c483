# Generated from threadyard.specs by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentapps.threadyard.dev
  labels:
    threadyard.dev/crd: 'true'
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: threadyard.dev
  scope: Namespaced
  names:
    kind: AgentApp
    plural: agentapps
    singular: agentapp
    shortNames:
    - aapp
    categories:
    - threadyard
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Replicas
      type: integer
      jsonPath: .status.replicas
      priority: 1
    - name: URL
      type: string
      jsonPath: .status.url
    - name: Sandboxes
      type: string
      jsonPath: .status.sandboxNamespace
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
        description: An HTTP API for agents, on which every thread has its own Pod and disk.
        required:
        - spec
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,48}[a-z0-9])?$')
          message: 'metadata.name names a Service: up to 50 lower-case letters, digits and -, starting with a letter'
        properties:
          metadata:
            type: object
          spec:
            properties:
              permissions:
                properties:
                  mode:
                    description: 'What happens to a call that no rule decides: interactive asks a person, and non-interactive
                      denies it. bypass checks nothing, not even deny. Omitted: interactive.'
                    enum:
                    - interactive
                    - non-interactive
                    - bypass
                    type: string
                  allow:
                    properties:
                      bash:
                        description: Leading words of a command, such as `git status`. Each command in a line is judged alone.
                          * is any.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      readFile:
                        description: Files or folders that are read, by an absolute path or one relative to the workspace.
                          Inside the workspace only deny matters. These rules do not restrict shell commands.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      writeFile:
                        description: Files or folders that are written, in the same form as readFile.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      listDir:
                        description: Folders that are listed, in the same form as readFile.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      tool:
                        description: Names of tools. Allowing one spares it approval, and denying one refuses every call.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      subagent:
                        description: 'A parent''s route and its name for the subagent, as JSON: ["/support","researcher"].'
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      memory:
                        description: Beginnings of namespaces in which facts may be replaced, such as workspace=app|route=/support|.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                    type: object
                    description: What needs no approval.
                  deny:
                    properties:
                      bash:
                        description: Leading words of a command, such as `git status`. Each command in a line is judged alone.
                          * is any.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      readFile:
                        description: Files or folders that are read, by an absolute path or one relative to the workspace.
                          Inside the workspace only deny matters. These rules do not restrict shell commands.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      writeFile:
                        description: Files or folders that are written, in the same form as readFile.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      listDir:
                        description: Folders that are listed, in the same form as readFile.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      tool:
                        description: Names of tools. Allowing one spares it approval, and denying one refuses every call.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      subagent:
                        description: 'A parent''s route and its name for the subagent, as JSON: ["/support","researcher"].'
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      memory:
                        description: Beginnings of namespaces in which facts may be replaced, such as workspace=app|route=/support|.
                        items:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                    type: object
                    description: What is refused, whatever is allowed.
                type: object
                description: Which commands, paths, tools and subagents need a person's approval.
              toolOutput:
                properties:
                  offloadThresholdChars:
                    description: 'A longer result goes to a file in the workspace, and the model gets a preview. Omitted:
                      40000.'
                    minimum: 1
                    type: integer
                  previewLines:
                    description: 'The most lines in a preview. Omitted: 10.'
                    minimum: 0
                    type: integer
                  previewChars:
                    description: 'The most characters in a preview. Omitted: 2000.'
                    minimum: 0
                    type: integer
                  maxSize:
                    description: 'The most that a workspace keeps of such files, dropping the least recently used. Omitted:
                      256Mi.'
                    maxLength: 32
                    minimum: 0
                    pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                    x-kubernetes-int-or-string: true
                  ttl:
                    description: 'How long such a file is kept while it is not used. Omitted: 3h.'
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 168h, up to 87600h
                      rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') && duration(self)
                        <= duration('87600h')
                  gcThrottle:
                    description: 'The least time between clean-ups of a workspace. Omitted: 10s.'
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 168h, up to 87600h
                      rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') && duration(self)
                        <= duration('87600h')
                  noOffloadTools:
                    description: Tools whose results are never offloaded, beside readFile and listDir.
                    items:
                      maxLength: 64
                      minLength: 1
                      type: string
                    maxItems: 128
                    type: array
                type: object
                description: How large tool results are kept out of the model's context.
              summarization:
                properties:
                  enabled:
                    description: 'Whether the model is shown a summary in place of older turns. Omitted: false.'
                    type: boolean
                  maxTokens:
                    description: 'The history''s size above which it is summarized. Omitted: 12000.'
                    minimum: 1
                    type: integer
                  keepRecentTurns:
                    description: 'The latest turns, which are always shown whole. Omitted: 6.'
                    minimum: 1
                    type: integer
                  model:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: 'The model that writes summaries. Omitted: the agent''s own.'
                  provider:
                    enum:
                    - openai
                    - anthropic
                    - google
                    - mistral
                    - groq
                    - ollama
                    - xai
                    - openrouter
                    - azure
                    - bedrock
                    - vertex
                    type: string
                    description: 'That model''s provider. Omitted: inferred from its name.'
                type: object
                description: How long conversations are kept within the model's context.
              memory:
                properties:
                  writes:
                    description: 'What happens to a record that an agent writes. With candidate it waits for an administrator,
                      and with auto it is active at once. ask is like auto, but asks the user before a fact is replaced. With
                      off, agents cannot write. Omitted: candidate.'
                    enum:
                    - candidate
                    - auto
                    - ask
                    - 'off'
                    type: string
                  indexMaxEntries:
                    description: 'How many of the newest records are shown in the prompt. Omitted: 20.'
                    maximum: 200
                    minimum: 0
                    type: integer
                  agent:
                    description: 'The value of the scope `agent`. Omitted: primary.'
                    maxLength: 63
                    minLength: 1
                    type: string
                  recall:
                    properties:
                      weights:
                        properties:
                          relevance:
                            description: 'The weight of the share of the query''s words that match, rare ones counting more.
                              Omitted: 0.6.'
                            maximum: 1000
                            minimum: 0
                            type: number
                          recency:
                            description: 'The weight of how new a record is. Omitted: 0.3.'
                            maximum: 1000
                            minimum: 0
                            type: number
                          confidence:
                            description: 'The weight of a record''s confidence. Omitted: 0.1.'
                            maximum: 1000
                            minimum: 0
                            type: number
                        type: object
                        description: How keyword matches are ranked.
                      recencyHalfLife:
                        description: 'The age at which a record''s recency counts half. Omitted: 336h.'
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                          rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') &&
                            duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                      candidatePool:
                        description: 'How many of the most relevant matches are ranked. Omitted: 256.'
                        maximum: 10000
                        minimum: 1
                        type: integer
                    type: object
                    description: How records are found and ranked by keyword.
                  vector:
                    properties:
                      model:
                        maxLength: 256
                        minLength: 1
                        type: string
                        description: Turns hybrid recall on, as in openai:text-embedding-3-small. In a folder, src/embeddings.py
                          does the same.
                      weights:
                        properties:
                          keyword:
                            description: 'The weight of the matches by keyword. Omitted: 1.'
                            maximum: 1000
                            minimum: 0
                            type: number
                          vector:
                            description: 'The weight of the matches by embedding. Omitted: 1.'
                            maximum: 1000
                            minimum: 0
                            type: number
                        type: object
                        description: How much each of the two lists of matches counts when they are merged.
                      rrfK:
                        description: 'The constant of reciprocal rank fusion. Omitted: 60.'
                        minimum: 1
                        type: integer
                      vectorK:
                        description: 'How many of the nearest records are fused. Omitted: 64.'
                        maximum: 10000
                        minimum: 1
                        type: integer
                      efSearch:
                        description: 'With an index of the embeddings, how many candidates a search keeps. More miss less,
                          and take longer. Omitted: 100.'
                        maximum: 1000
                        minimum: 1
                        type: integer
                      recencyWeight:
                        description: 'The share by which being new raises a fused score. Omitted: 0.3.'
                        maximum: 1000
                        minimum: 0
                        type: number
                      confidenceWeight:
                        description: 'The share by which confidence raises a fused score. Omitted: 0.1.'
                        maximum: 1000
                        minimum: 0
                        type: number
                    type: object
                    description: Hybrid recall, which finds records by embedding as well as by keyword.
                  episodes:
                    properties:
                      enabled:
                        description: 'Whether each turn of an agent with memory leaves a record. Omitted: false.'
                        type: boolean
                      ttl:
                        description: 'How long such a record is kept. Omitted: 720h.'
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                          rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') &&
                            duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                      cap:
                        description: 'The most episodic records in a namespace. Omitted: 500.'
                        minimum: 1
                        type: integer
                      includeFailedRuns:
                        description: 'Whether a turn that failed leaves a record too. Omitted: true.'
                        type: boolean
                    type: object
                    description: Records that are written automatically, one for each turn.
                  distill:
                    properties:
                      model:
                        description: 'The model that writes summaries and insights. Omitted: gpt-5.4-mini.'
                        maxLength: 256
                        minLength: 1
                        type: string
                      provider:
                        enum:
                        - openai
                        - anthropic
                        - google
                        - mistral
                        - groq
                        - ollama
                        - xai
                        - openrouter
                        - azure
                        - bedrock
                        - vertex
                        type: string
                        description: 'That model''s provider. Omitted: inferred from the model''s name.'
                      maxBatches:
                        description: 'The most model calls in one pass. Omitted: 5.'
                        minimum: 1
                        type: integer
                      consolidate:
                        properties:
                          olderThan:
                            description: 'The age from which episodes are summarized. Omitted: 168h.'
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 30s, 10m or 168h, up to 87600h
                              rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$')
                                && duration(self) <= duration('87600h')
                          minBatchSize:
                            description: 'The fewest episodes of one week that get a summary. Omitted: 5.'
                            minimum: 1
                            type: integer
                          maxBatchSize:
                            description: 'The most in one summary. Omitted: 50.'
                            maximum: 1000
                            minimum: 1
                            type: integer
                          ttl:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                              rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$')
                                && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                            description: 'How long a summary is kept. Omitted: for good.'
                          sourceTtl:
                            description: 'How long its episodes can still be inspected. Omitted: 168h.'
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 30s, 10m or 168h, up to 87600h
                              rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$')
                                && duration(self) <= duration('87600h')
                        type: object
                        description: Summarizing old episodes.
                      reflect:
                        properties:
                          minNewRecords:
                            description: 'The fewest new records that are reflected on. Omitted: 10.'
                            minimum: 1
                            type: integer
                          maxRecords:
                            description: 'The most in one model call. Omitted: 100.'
                            maximum: 1000
                            minimum: 1
                            type: integer
                          writes:
                            description: 'Whether insights wait for approval. Omitted: candidate.'
                            enum:
                            - candidate
                            - auto
                            type: string
                        type: object
                        description: Drawing insights from new records.
                    type: object
                    description: How a model summarizes old episodes (consolidation) and draws insights from records (reflection).
                  schedule:
                    properties:
                      prune:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                          rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') &&
                            duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                        description: 'The time between passes that delete expired records and surplus episodes. Omitted: never.'
                      consolidate:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                          rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') &&
                            duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                        description: 'The time between passes that summarize old episodes. Omitted: never.'
                      reflect:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                          rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') &&
                            duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                        description: 'The time between passes that draw insights from new records. Omitted: never.'
                      embed:
                        description: 'With hybrid recall, the time between passes over records that lack an embedding. Omitted:
                          1h.'
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                          rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') &&
                            duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                    type: object
                    description: Upkeep that the app does by itself, on one replica at a time.
                type: object
                description: How long-term memory is written, recalled and kept.
              server:
                properties:
                  cors:
                    properties:
                      origins:
                        description: The sites whose pages may call the API, such as https://app.example.com, or * for all.
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                      credentials:
                        description: 'Whether pages may send cookies. Omitted: false.'
                        type: boolean
                      methods:
                        description: 'The HTTP methods that pages may use. Omitted: GET, POST, PUT, PATCH, DELETE and OPTIONS.'
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                      headers:
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                        description: 'The headers that pages may send. Omitted: whichever they ask for.'
                      exposeHeaders:
                        description: The headers that pages may read, beside the standard ones.
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                      maxAge:
                        description: 'How long a browser keeps the answer to its preflight. Omitted: 10m.'
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                          rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') &&
                            duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                    required:
                    - origins
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .credentials
                      message: browsers refuse credentials for the origin *
                      rule: '!(has(self.credentials) && self.credentials && ''*'' in self.origins)'
                    description: 'Which other sites'' pages may call the API from a browser. Omitted: none.'
                  messageFormat:
                    description: 'The form of messages in answers. flat is a plain object, and langchain wraps it in LangChain''s
                      constructor envelope. Omitted: flat.'
                    enum:
                    - flat
                    - langchain
                    type: string
                  threadRetention:
                    description: 'How long a thread outlives its last run, or forever. Omitted: forever.'
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 168h, up to 87600h, or forever
                      rule: self.matches(r'^(forever|([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$')
                        && (self == 'forever' || duration(self) <= duration('87600h'))
                  history:
                    properties:
                      runs:
                        description: 'How many of a thread''s latest runs keep their checkpoints. The conversation itself
                          stays whole. Omitted: 1000.'
                        minimum: 1
                        type: integer
                    type: object
                    description: How far back a thread can be read and branched.
                  audit:
                    properties:
                      retention:
                        description: 'How long an entry is kept, or forever. Omitted: 8784h, which is 366 days.'
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 30s, 10m or 168h, up to 87600h, or forever
                          rule: self.matches(r'^(forever|([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$')
                            && (self == 'forever' || duration(self) <= duration('87600h'))
                    type: object
                    description: The record of who did what.
                  limits:
                    properties:
                      bodySize:
                        description: 'The largest request body. Omitted: 8Mi.'
                        maxLength: 32
                        minimum: 0
                        pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                        x-kubernetes-int-or-string: true
                      runs:
                        description: 'Runs in flight on one replica. Omitted: 2000.'
                        minimum: 1
                        type: integer
                      runsPerCaller:
                        description: 'Runs in flight for one identified caller. Omitted: 200.'
                        minimum: 1
                        type: integer
                      sandboxesPerCaller:
                        description: 'Sandboxes awake for one identified caller. Past it, their longest-idle one is put to
                          sleep. Omitted: 50.'
                        minimum: 1
                        type: integer
                      tokensPerRun:
                        minimum: 1
                        type: integer
                        description: 'Input and output tokens, after which a run makes no more model calls. Omitted: no limit.'
                      tokensPerCallerPerDay:
                        minimum: 1
                        type: integer
                        description: 'The same for all of a caller''s runs in a UTC day. Unidentified callers count as one.
                          Omitted: no limit.'
                    type: object
                    description: What is refused as too much.
                  sandboxApi:
                    properties:
                      commands:
                        description: 'Whether callers may run commands in their threads'' sandboxes, with no agent. Omitted:
                          false.'
                        type: boolean
                      ports:
                        description: 'Whether callers may reach servers that run in their threads'' sandboxes. Omitted: false.'
                        type: boolean
                      previewUrl:
                        maxLength: 200
                        pattern: ^https?://\*(\.[a-z0-9-]+)+(:[0-9]{1,5})?/?$
                        type: string
                        description: 'Gives each preview link a host of its own, as in https://*.preview.example.com. Omitted:
                          links are paths.'
                    type: object
                    description: What callers may do in a sandbox directly.
                  langgraph:
                    properties:
                      enabled:
                        description: 'Whether the LangGraph Server API is served under /langgraph. Omitted: true.'
                        type: boolean
                      fullAccess:
                        description: 'Whether its clients see and set all of a route''s state and config, as for a langgraph.json.
                          Omitted: false.'
                        type: boolean
                      webhookHosts:
                        description: 'The hosts that runs may name in a webhook, such as hooks.example.com or *.example.com.
                          Omitted: none.'
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                    description: The API for LangGraph's clients.
                  agui:
                    properties:
                      onDisconnect:
                        description: 'What becomes of a run when the client that started it disconnects. Omitted: cancel.'
                        enum:
                        - cancel
                        - continue
                        type: string
                    type: object
                    description: The API for chat front ends.
                type: object
                description: How the API is served.
              agents:
                additionalProperties:
                  properties:
                    model:
                      description: The model's name at its provider, such as gpt-5.4-mini.
                      maxLength: 256
                      minLength: 1
                      type: string
                    provider:
                      enum:
                      - openai
                      - anthropic
                      - google
                      - mistral
                      - groq
                      - ollama
                      - xai
                      - openrouter
                      - azure
                      - bedrock
                      - vertex
                      type: string
                      description: 'Whose API serves the model. Omitted: inferred from the model''s name.'
                    api:
                      enum:
                      - responses
                      - chat
                      type: string
                      description: 'Which of OpenAI''s APIs to speak. Omitted: responses at OpenAI and for models that need
                        it, otherwise chat.'
                    baseUrl:
                      maxLength: 2048
                      pattern: ^https?://[^\s/]\S*$
                      type: string
                      description: 'The provider''s address. Omitted: from its variable, such as OPENAI_BASE_URL, or else
                        its public one.'
                    apiKeyEnv:
                      maxLength: 128
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                      description: 'The name of the environment variable that holds the key. Omitted: the provider''s usual
                        one.'
                    reasoning:
                      description: 'How much a reasoning model thinks before it answers. Omitted: the provider''s default.'
                      properties:
                        effort:
                          description: How long a reasoning model thinks. The provider decides which values a model takes.
                          enum:
                          - none
                          - minimal
                          - low
                          - medium
                          - high
                          - xhigh
                          type: string
                      required:
                      - effort
                      type: object
                    temperature:
                      maximum: 2
                      minimum: 0
                      type: number
                      description: 'How freely the model picks its words. Omitted: the client''s default.'
                    maxOutputTokens:
                      minimum: 1
                      type: integer
                      description: 'The longest reply, reasoning included. Omitted: the client''s default.'
                    contextWindow:
                      minimum: 1
                      type: integer
                      description: 'The tokens that the model can hold. Omitted: known for most hosted models, and 32768 on
                        Ollama.'
                    modelOptions:
                      x-kubernetes-preserve-unknown-fields: true
                      type: object
                      description: Further settings, under the provider's own names, such as top_p.
                    fallbackModels:
                      description: Models to try in turn when a call fails. Each is a name, or an object with `model` and
                        its own settings.
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      maxItems: 8
                      type: array
                    systemPrompt:
                      description: The agent's standing instructions.
                      type: string
                    description:
                      type: string
                      description: What the agent is for, in a sentence. A parent chooses among its subagents by it.
                    retry:
                      properties:
                        maxAttempts:
                          description: 'Tries of one model call, the first included. Omitted: 3.'
                          maximum: 20
                          minimum: 1
                          type: integer
                        baseDelay:
                          description: 'The wait before the second try, which then doubles. Omitted: 1s.'
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 10m or 168h, up to 87600h
                            rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$')
                              && duration(self) <= duration('87600h')
                      type: object
                      description: How a model call is tried again after a failure that may be temporary.
                    maxSteps:
                      description: 'The most model calls in one turn. Omitted: 200.'
                      maximum: 10000
                      minimum: 1
                      type: integer
                    tools:
                      properties:
                        allow:
                          description: Built-in tools that the agent keeps when it runs as a subagent, which otherwise has
                            none.
                          items:
                            maxLength: 64
                            minLength: 1
                            type: string
                          maxItems: 128
                          type: array
                        deny:
                          description: Tools that the model is never offered. It wins over allow.
                          items:
                            maxLength: 64
                            minLength: 1
                            type: string
                          maxItems: 128
                          type: array
                        approve:
                          description: Tools whose every call needs a person's approval.
                          items:
                            maxLength: 64
                            minLength: 1
                            type: string
                          maxItems: 128
                          type: array
                      type: object
                      description: Which tools the model has, and which need approval.
                    mcpServers:
                      additionalProperties:
                        properties:
                          type:
                            enum:
                            - http
                            - streamable-http
                            - stdio
                            type: string
                            description: Never needed, since url or command says it.
                          url:
                            maxLength: 2048
                            type: string
                            description: A server that the runtime reaches over streamable HTTP. ${NAME} is a variable of
                              the runtime's.
                          headers:
                            additionalProperties:
                              maxLength: 16384
                              type: string
                            maxProperties: 32
                            type: object
                            description: Sent with each request to url. In a value, ${NAME} is a variable of the runtime's,
                              as from env or envFrom.
                          command:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: A program that runs in the thread's sandbox, and speaks MCP on its standard input
                              and output.
                          args:
                            items:
                              maxLength: 16384
                              type: string
                            maxItems: 128
                            type: array
                            description: The command's arguments. No shell reads them.
                          env:
                            additionalProperties:
                              maxLength: 16384
                              type: string
                            maxProperties: 64
                            type: object
                            description: The command's own variables. The model's commands can read them, so they are no place
                              for a secret.
                          timeout:
                            description: 'How long one call may take. Omitted: 1m.'
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                              rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$')
                                && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                        type: object
                        x-kubernetes-validations:
                        - message: set either url, for a server that the runtime reaches, or command, for one that runs in
                            the sandbox
                          rule: has(self.url) != has(self.command)
                        - message: headers, and the types http and streamable-http, go with url
                          rule: has(self.url) || (!has(self.headers) && self.?type.orValue('stdio') == 'stdio')
                        - message: args, env and the type stdio go with command
                          rule: has(self.command) || (!has(self.args) && !has(self.env) && self.?type.orValue('') != 'stdio')
                      description: MCP servers by name. The model gets each tool as <name>_<tool>.
                      maxProperties: 16
                      type: object
                      x-kubernetes-validations:
                      - message: a name is up to 63 letters, digits, - and _, and starts with a letter or digit
                        rule: self.all(name, name.matches('^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$'))
                    responseFormat:
                      x-kubernetes-preserve-unknown-fields: true
                      type: object
                      description: The JSON Schema of an object. The agent answers with one, which is the output's structured_response.
                    subagents:
                      additionalProperties:
                        type: string
                      description: 'Agents to delegate to: the name that the model sees, and a sibling''s name or a route''s
                        path.'
                      maxProperties: 64
                      type: object
                      x-kubernetes-validations:
                      - message: a name is up to 63 letters, digits, - and _, and starts with a letter or digit
                        rule: self.all(name, name.matches('^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$'))
                    delegation:
                      properties:
                        default:
                          enum:
                          - allow
                          - deny
                          - approve
                          type: string
                          description: 'The action for a subagent that has no rule. Omitted: allow.'
                        rules:
                          additionalProperties:
                            properties:
                              action:
                                description: What happens when the agent delegates to this subagent.
                                enum:
                                - allow
                                - deny
                                - approve
                                type: string
                              reason:
                                type: string
                                description: Shown to the person who approves, or to the model that is denied.
                            required:
                            - action
                            type: object
                          description: The rule for each subagent, by its name.
                          maxProperties: 64
                          type: object
                      type: object
                      description: Which subagents may be given work.
                    plan:
                      maxLength: 65536
                      type: string
                      description: Turns planning on, with this Markdown checklist as the first plan. In a folder, plan.md
                        does the same.
                    skills:
                      additionalProperties:
                        description: Instructions that the model loads only when it needs them.
                        properties:
                          description:
                            description: When to use the skill. It is all that the model sees before choosing it.
                            minLength: 1
                            type: string
                          instructions:
                            description: What readSkill returns.
                            type: string
                        required:
                        - description
                        - instructions
                        type: object
                      description: Instructions that the model loads when it needs them, by name. In a folder, skills/ does
                        the same.
                      maxProperties: 64
                      type: object
                      x-kubernetes-validations:
                      - message: a name is up to 63 letters, digits, - and _, and starts with a letter or digit
                        rule: self.all(name, name.matches('^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$'))
                    memory:
                      properties:
                        kind:
                          description: 'A semantic or procedural record replaces one of the same identity. The others add
                            up. Omitted: semantic.'
                          enum:
                          - semantic
                          - episodic
                          - procedural
                          - reflection
                          type: string
                        scope:
                          description: What records are kept apart by. Without tenant or user, all callers share them.
                          items:
                            enum:
                            - workspace
                            - route
                            - tenant
                            - user
                            - agent
                            type: string
                          maxItems: 5
                          minItems: 1
                          type: array
                        fields:
                          additionalProperties:
                            properties:
                              type:
                                description: 'The type of the field''s value. Omitted: string.'
                                enum:
                                - string
                                - integer
                                - number
                                - boolean
                                type: string
                              description:
                                type: string
                                description: What the model is told of it.
                              choices:
                                description: For a string, the only values that it may have.
                                items:
                                  type: string
                                maxItems: 256
                                type: array
                              optional:
                                description: 'Whether a record may lack it. Omitted: false.'
                                type: boolean
                            type: object
                          description: 'A record''s data, by name. Omitted: the strings subject, predicate and value.'
                          maxProperties: 64
                          type: object
                        identity:
                          description: 'The fields that say what a record is about. Omitted: subject and predicate for semantic,
                            all for procedural.'
                          items:
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - scope
                      type: object
                      description: Turns long-term memory on. In a folder, memory.py does the same.
                  required:
                  - model
                  type: object
                description: Agents that need no image of their own, by name, each with the keys of agent.yaml. Each is served
                  as the route /<name>#agent. Their MCP servers get their keys through env or envFrom.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: a name is up to 63 letters, digits, - and _, and starts with a letter or digit
                  rule: self.all(name, name.matches('^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$'))
              image:
                maxLength: 512
                pattern: ^\S+$
                type: string
                description: 'An image with your own app in its working directory. Declared agents are served beside its routes.
                  Omitted: the operator''s.'
              env:
                description: The runtime's variables, as on a container. No sandbox sees them. DATABASE_URL is yours to use,
                  unless storage.postgres sets it.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      pattern: ^[A-Za-z_][A-Za-z0-9_.-]*$
                      type: string
                    value:
                      type: string
                      description: Its value.
                    valueFrom:
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        secretKeyRef:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            optional:
                              type: boolean
                              description: Whether the Pod starts without it.
                            key:
                              description: The key to read.
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: A key of a Secret.
                        configMapKeyRef:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            optional:
                              type: boolean
                              description: Whether the Pod starts without it.
                            key:
                              description: The key to read.
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: A key of a ConfigMap.
                        fieldRef:
                          properties:
                            fieldPath:
                              description: A field of the Pod, such as metadata.name.
                              type: string
                          required:
                          - fieldPath
                          type: object
                          description: A field of the Pod.
                      type: object
                      description: Where to read its value.
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .valueFrom
                    message: cannot be set with value
                    rule: '!(has(self.value) && has(self.valueFrom))'
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              envFrom:
                description: Secrets and ConfigMaps whose keys become variables for the runtime, such as the model's key.
                items:
                  properties:
                    secretRef:
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        optional:
                          type: boolean
                          description: Whether the Pod starts without it.
                      required:
                      - name
                      type: object
                      description: A Secret whose keys become variables.
                    configMapRef:
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        optional:
                          type: boolean
                          description: Whether the Pod starts without it.
                      required:
                      - name
                      type: object
                      description: A ConfigMap whose keys become variables.
                    prefix:
                      type: string
                      description: Put before each name.
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of secretRef and configMapRef
                    rule: has(self.secretRef) != has(self.configMapRef)
                maxItems: 64
                type: array
              replicas:
                default: 1
                description: How many runtime Pods serve the app. 0 stops it and keeps its data. More than 1 needs storage.postgres.
                maximum: 1000
                minimum: 0
                type: integer
              storage:
                properties:
                  sqlite:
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
                    description: The volume that holds the SQLite database. Not used with postgres.
                  postgres:
                    properties:
                      urlFrom:
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: The key to read.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        - key
                        type: object
                        description: A Secret in the app's namespace, and its key that holds a URL such as postgresql://user:password@host/db.
                      schema:
                        maxLength: 63
                        pattern: ^[a-z_][a-z0-9_]{0,62}$
                        type: string
                        description: 'The schema that holds the app''s tables. Omitted: one named after the app and its namespace.'
                      poolSize:
                        maximum: 999
                        minimum: 2
                        type: integer
                        description: 'The most connections that each replica opens. Omitted: 8.'
                    required:
                    - urlFrom
                    type: object
                    description: A Postgres database in place of SQLite, which more than one replica needs.
                type: object
                default: {}
                description: Where threads and their conversations are kept.
              auth:
                properties:
                  mode:
                    default: token
                    description: 'token: the bearer token in the Secret <name>-auth. jwt: a signed token for each user. none:
                      anyone is let in.'
                    enum:
                    - token
                    - jwt
                    - none
                    type: string
                  jwt:
                    properties:
                      issuer:
                        description: The iss claim that a token must have.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      audience:
                        description: A value that its aud claim must have.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      audienceClaim:
                        enum:
                        - aud
                        - client_id
                        - azp
                        type: string
                        description: 'The claim that has the audience: client_id for Cognito''s access tokens. Omitted: aud.'
                      jwksUrl:
                        maxLength: 2048
                        pattern: ^https?://\S+$
                        type: string
                        description: 'Where the signing keys are. Omitted: found through the issuer''s OpenID configuration.'
                      tenantClaim:
                        maxLength: 256
                        minLength: 1
                        type: string
                        description: 'The claim that names the caller''s tenant, such as org or the nested org.id. Omitted:
                          each subject is its own.'
                      admin:
                        properties:
                          claim:
                            description: A claim's name, such as roles, or the path to a nested one, such as realm_access.roles.
                            maxLength: 256
                            minLength: 1
                            type: string
                          value:
                            description: What it must be, or have in its list.
                            maxLength: 256
                            minLength: 1
                            type: string
                        required:
                        - claim
                        - value
                        type: object
                        description: 'What makes a token an administrator''s, who may read, export and erase all tenants''
                          data. Omitted: nothing.'
                    required:
                    - issuer
                    - audience
                    type: object
                    description: Which tokens are accepted.
                type: object
                x-kubernetes-validations:
                - fieldPath: .jwt
                  message: goes with mode jwt, and no other
                  rule: (has(self.mode) && self.mode == 'jwt') == has(self.jwt)
                default: {}
                description: Who may call the API.
              deletionPolicy:
                default: Retain
                description: What happens to the data when the AgentApp is deleted. Retain keeps the SQLite database, and
                  keeps workspaces for their retention. Delete removes both.
                enum:
                - Retain
                - Delete
                type: string
              runtime:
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
                    description: 'The Pods'' requests and limits. Each omitted amount gets its own default: requests of 100m
                      and 256Mi, and a memory limit of 1Gi.'
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the runtime's Pods.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: threadyard.dev/* and app.kubernetes.io/managed-by are the operator's
                      rule: self.all(key, !key.startsWith('threadyard.dev/') && key != 'app.kubernetes.io/managed-by')
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the runtime's Pods.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: threadyard.dev/* and app.kubernetes.io/managed-by are the operator's
                      rule: self.all(key, !key.startsWith('threadyard.dev/') && key != 'app.kubernetes.io/managed-by')
                  serviceAccountAnnotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the runtime's ServiceAccount, as workload identity needs.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: threadyard.dev/* and app.kubernetes.io/managed-by are the operator's
                      rule: self.all(key, !key.startsWith('threadyard.dev/') && key != 'app.kubernetes.io/managed-by')
                  drainTimeout:
                    default: 20s
                    description: How long a Pod that is stopping has to finish its runs or hand them over.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 168h, up to 87600h
                      rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') && duration(self)
                        <= duration('87600h')
                  startupProbe:
                    properties:
                      initialDelaySeconds:
                        maximum: 86400
                        minimum: 0
                        type: integer
                        description: Seconds before the first try.
                      periodSeconds:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: Seconds between tries.
                      timeoutSeconds:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: 'Seconds that a try may take. Omitted: 5.'
                      failureThreshold:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: How many tries in a row must fail.
                      successThreshold:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: How many tries in a row must succeed after a failure. Only the readiness probe takes
                          more than 1.
                    type: object
                    description: 'The timing of the probe that waits for a start. Omitted: every second, up to 180 failures.'
                    x-kubernetes-validations:
                    - fieldPath: .successThreshold
                      message: must be 1 for this probe
                      rule: self.?successThreshold.orValue(1) == 1
                  readinessProbe:
                    properties:
                      initialDelaySeconds:
                        maximum: 86400
                        minimum: 0
                        type: integer
                        description: Seconds before the first try.
                      periodSeconds:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: Seconds between tries.
                      timeoutSeconds:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: 'Seconds that a try may take. Omitted: 5.'
                      failureThreshold:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: How many tries in a row must fail.
                      successThreshold:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: How many tries in a row must succeed after a failure. Only the readiness probe takes
                          more than 1.
                    type: object
                    description: 'The timing of the probe that takes a Pod out of the Service. Omitted: every 2 seconds, up
                      to 3 failures.'
                  livenessProbe:
                    properties:
                      initialDelaySeconds:
                        maximum: 86400
                        minimum: 0
                        type: integer
                        description: Seconds before the first try.
                      periodSeconds:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: Seconds between tries.
                      timeoutSeconds:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: 'Seconds that a try may take. Omitted: 5.'
                      failureThreshold:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: How many tries in a row must fail.
                      successThreshold:
                        maximum: 86400
                        minimum: 1
                        type: integer
                        description: How many tries in a row must succeed after a failure. Only the readiness probe takes
                          more than 1.
                    type: object
                    description: 'The timing of the probe that restarts the runtime. Omitted: every 10 seconds, up to 6 failures.'
                    x-kubernetes-validations:
                    - fieldPath: .successThreshold
                      message: must be 1 for this probe
                      rule: self.?successThreshold.orValue(1) == 1
                  disruptionBudget:
                    properties:
                      enabled:
                        default: true
                        description: 'False: the app has no PodDisruptionBudget, so that you can bring your own.'
                        type: boolean
                      minAvailable:
                        maxLength: 4
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of Pods up to 1000, or a percentage such as 50%
                          rule: 'type(self) == int ? self >= 0 && self <= 1000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
                        description: The Pods that an eviction must leave. If that is all, one may go even so, without caps.blockDrains.
                      maxUnavailable:
                        maxLength: 4
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of Pods up to 1000, or a percentage such as 50%
                          rule: 'type(self) == int ? self >= 0 && self <= 1000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
                        description: 'The Pods that may be missing after an eviction. Omitted, with no minAvailable: 1.'
                      unhealthyPodEvictionPolicy:
                        default: AlwaysAllow
                        description: Whether a Pod that is not ready may be evicted whatever the budget.
                        enum:
                        - AlwaysAllow
                        - IfHealthyBudget
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set minAvailable or maxUnavailable, not both
                      rule: '!(has(self.minAvailable) && has(self.maxUnavailable))'
                    description: 'How many Pods may be evicted at once. Omitted: one.'
                  securityContext:
                    properties:
                      runAsUser:
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                        description: 'The runtime''s UID. The administrator must allow 0. Omitted: 1000.'
                      runAsGroup:
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                        description: 'Its GID. Omitted: 1000.'
                      runAsNonRoot:
                        type: boolean
                        description: 'Whether the kubelet refuses UID 0. The administrator must allow false. Omitted: true,
                          unless runAsUser is 0.'
                      fsGroup:
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                        description: 'The group of the volumes'' files. Omitted: runAsGroup.'
                      fsGroupChangePolicy:
                        enum:
                        - Always
                        - OnRootMismatch
                        type: string
                        description: 'When the volumes'' files are given to that group. Omitted: Always with runAsUser, and
                          else OnRootMismatch.'
                      supplementalGroups:
                        description: More groups that the runtime is in.
                        items:
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        maxItems: 64
                        type: array
                      seccompProfile:
                        properties:
                          type:
                            description: The container runtime's profile, or one on the node. The administrator must allow
                              Localhost.
                            enum:
                            - RuntimeDefault
                            - Localhost
                            type: string
                          localhostProfile:
                            maxLength: 256
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a relative path, with no .. part
                              rule: '!self.matches(''^/|(^|/)[.][.](/|$)'')'
                            description: The profile on the node.
                        required:
                        - type
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .localhostProfile
                          message: goes with type Localhost, which needs it
                          rule: (self.type == 'Localhost') == has(self.localhostProfile)
                        description: 'The system calls that it may make. Omitted: RuntimeDefault.'
                      appArmorProfile:
                        properties:
                          type:
                            description: The container runtime's profile, or one on the node. The administrator must allow
                              Localhost.
                            enum:
                            - RuntimeDefault
                            - Localhost
                            type: string
                          localhostProfile:
                            maxLength: 256
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a relative path, with no .. part
                              rule: '!self.matches(''^/|(^|/)[.][.](/|$)'')'
                            description: The profile on the node.
                        required:
                        - type
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .localhostProfile
                          message: goes with type Localhost, which needs it
                          rule: (self.type == 'Localhost') == has(self.localhostProfile)
                        description: 'Its AppArmor profile. Omitted: the node''s default.'
                      readOnlyRootFilesystem:
                        type: boolean
                        description: 'Whether only its volumes are writable. Omitted: true.'
                      allowPrivilegeEscalation:
                        type: boolean
                        description: 'True lets setuid programs gain privileges. The administrator must allow it. Omitted:
                          false.'
                      capabilities:
                        properties:
                          add:
                            description: Capabilities to keep. The administrator must allow it.
                            items:
                              enum:
                              - AUDIT_WRITE
                              - CHOWN
                              - DAC_OVERRIDE
                              - FOWNER
                              - FSETID
                              - KILL
                              - MKNOD
                              - NET_BIND_SERVICE
                              - SETFCAP
                              - SETGID
                              - SETPCAP
                              - SETUID
                              - SYS_CHROOT
                              type: string
                            maxItems: 16
                            type: array
                          drop:
                            description: All others are dropped, whether or not this says so.
                            items:
                              type: string
                              enum:
                              - ALL
                            maxItems: 1
                            type: array
                        type: object
                        description: 'Its Linux capabilities. Omitted: none.'
                      privileged:
                        type: boolean
                        description: Only false is taken.
                        enum:
                        - false
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .runAsNonRoot
                      message: cannot be true with runAsUser 0
                      rule: '!self.?runAsNonRoot.orValue(false) || self.?runAsUser.orValue(1) != 0'
                    description: The fields of a Pod's and a container's securityContext, together. Each omitted one keeps
                      its default.
                  volumes:
                    description: More volumes for the runtime's Pods. No sandbox sees them.
                    items:
                      properties:
                        name:
                          description: The name by which volumeMounts knows it.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: 'config, state, tmp, auth and kube-api-access-* are the operator''s: choose another name'
                            rule: '!self.matches(''^(config|state|tmp|auth|kube-api-access-.*)$'')'
                        configMap:
                          properties:
                            defaultMode:
                              maximum: 511
                              minimum: 0
                              type: integer
                              description: 'The files'' permission bits. Omitted: 0644.'
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            optional:
                              type: boolean
                              description: Whether the Pod starts without it.
                            items:
                              description: 'The keys that become files. Omitted: all, each under its own name.'
                              items:
                                properties:
                                  path:
                                    description: The file's path in the volume.
                                    maxLength: 256
                                    minLength: 1
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a relative path, with no .. part
                                      rule: '!self.matches(''^/|(^|/)[.][.](/|$)'')'
                                  mode:
                                    maximum: 511
                                    minimum: 0
                                    type: integer
                                    description: 'Its permission bits. Omitted: defaultMode.'
                                  key:
                                    description: The key that it holds.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - path
                                - key
                                type: object
                              maxItems: 32
                              type: array
                          required:
                          - name
                          type: object
                          description: A ConfigMap's keys, as files.
                        secret:
                          properties:
                            defaultMode:
                              maximum: 511
                              minimum: 0
                              type: integer
                              description: 'The files'' permission bits. Omitted: 0644.'
                            secretName:
                              description: The Secret's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            optional:
                              type: boolean
                              description: Whether the Pod starts without it.
                            items:
                              description: 'The keys that become files. Omitted: all, each under its own name.'
                              items:
                                properties:
                                  path:
                                    description: The file's path in the volume.
                                    maxLength: 256
                                    minLength: 1
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a relative path, with no .. part
                                      rule: '!self.matches(''^/|(^|/)[.][.](/|$)'')'
                                  mode:
                                    maximum: 511
                                    minimum: 0
                                    type: integer
                                    description: 'Its permission bits. Omitted: defaultMode.'
                                  key:
                                    description: The key that it holds.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - path
                                - key
                                type: object
                              maxItems: 32
                              type: array
                          required:
                          - secretName
                          type: object
                          description: A Secret's keys, as files.
                        emptyDir:
                          properties:
                            medium:
                              enum:
                              - ''
                              - Memory
                              type: string
                              description: 'Memory counts against the container''s limit. Omitted: the node''s disk.'
                            sizeLimit:
                              maxLength: 32
                              minimum: 0
                              pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                              x-kubernetes-int-or-string: true
                              description: The most that it may hold.
                          type: object
                          description: Scratch space that goes with the Pod.
                        persistentVolumeClaim:
                          properties:
                            claimName:
                              description: The claim's name. Replicas on several nodes need ReadWriteMany or ReadOnlyMany.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            readOnly:
                              type: boolean
                              description: Whether every mount of it is read-only.
                          required:
                          - claimName
                          type: object
                          description: A claim in the app's namespace.
                        projected:
                          properties:
                            defaultMode:
                              maximum: 511
                              minimum: 0
                              type: integer
                              description: 'The files'' permission bits. Omitted: 0644.'
                            sources:
                              description: Where the files come from.
                              items:
                                maxProperties: 1
                                minProperties: 1
                                properties:
                                  configMap:
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        type: string
                                      optional:
                                        type: boolean
                                        description: Whether the Pod starts without it.
                                      items:
                                        description: 'The keys that become files. Omitted: all, each under its own name.'
                                        items:
                                          properties:
                                            path:
                                              description: The file's path in the volume.
                                              maxLength: 256
                                              minLength: 1
                                              type: string
                                              x-kubernetes-validations:
                                              - message: must be a relative path, with no .. part
                                                rule: '!self.matches(''^/|(^|/)[.][.](/|$)'')'
                                            mode:
                                              maximum: 511
                                              minimum: 0
                                              type: integer
                                              description: 'Its permission bits. Omitted: defaultMode.'
                                            key:
                                              description: The key that it holds.
                                              maxLength: 253
                                              pattern: ^[-._a-zA-Z0-9]+$
                                              type: string
                                          required:
                                          - path
                                          - key
                                          type: object
                                        maxItems: 32
                                        type: array
                                    required:
                                    - name
                                    type: object
                                    description: A ConfigMap's keys.
                                  secret:
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        type: string
                                      optional:
                                        type: boolean
                                        description: Whether the Pod starts without it.
                                      items:
                                        description: 'The keys that become files. Omitted: all, each under its own name.'
                                        items:
                                          properties:
                                            path:
                                              description: The file's path in the volume.
                                              maxLength: 256
                                              minLength: 1
                                              type: string
                                              x-kubernetes-validations:
                                              - message: must be a relative path, with no .. part
                                                rule: '!self.matches(''^/|(^|/)[.][.](/|$)'')'
                                            mode:
                                              maximum: 511
                                              minimum: 0
                                              type: integer
                                              description: 'Its permission bits. Omitted: defaultMode.'
                                            key:
                                              description: The key that it holds.
                                              maxLength: 253
                                              pattern: ^[-._a-zA-Z0-9]+$
                                              type: string
                                          required:
                                          - path
                                          - key
                                          type: object
                                        maxItems: 32
                                        type: array
                                    required:
                                    - name
                                    type: object
                                    description: A Secret's keys.
                                  downwardAPI:
                                    properties:
                                      items:
                                        description: The fields that become files.
                                        items:
                                          properties:
                                            path:
                                              description: The file's path in the volume.
                                              maxLength: 256
                                              minLength: 1
                                              type: string
                                              x-kubernetes-validations:
                                              - message: must be a relative path, with no .. part
                                                rule: '!self.matches(''^/|(^|/)[.][.](/|$)'')'
                                            mode:
                                              maximum: 511
                                              minimum: 0
                                              type: integer
                                              description: 'Its permission bits. Omitted: defaultMode.'
                                            fieldRef:
                                              properties:
                                                fieldPath:
                                                  description: A field of the Pod, such as metadata.name.
                                                  type: string
                                              required:
                                              - fieldPath
                                              type: object
                                              description: The field of the Pod that it holds.
                                          required:
                                          - path
                                          - fieldRef
                                          type: object
                                        maxItems: 32
                                        type: array
                                    required:
                                    - items
                                    type: object
                                    description: Fields of the Pod.
                                  serviceAccountToken:
                                    properties:
                                      path:
                                        description: The file's path in the volume.
                                        maxLength: 256
                                        minLength: 1
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be a relative path, with no .. part
                                          rule: '!self.matches(''^/|(^|/)[.][.](/|$)'')'
                                      audience:
                                        maxLength: 1024
                                        type: string
                                        description: 'Whom the token is for. Omitted: the API server.'
                                      expirationSeconds:
                                        maximum: 4294967296
                                        minimum: 600
                                        type: integer
                                        description: 'How long each token lasts. Omitted: an hour.'
                                    required:
                                    - path
                                    type: object
                                    description: A token of the runtime's own ServiceAccount.
                                type: object
                              maxItems: 8
                              minItems: 1
                              type: array
                          required:
                          - sources
                          type: object
                          description: Files from several sources, in one folder.
                        csi:
                          properties:
                            driver:
                              description: The driver's name. The administrator must allow it.
                              maxLength: 63
                              minLength: 1
                              type: string
                            readOnly:
                              type: boolean
                              description: Whether the volume is read-only.
                            fsType:
                              maxLength: 63
                              type: string
                              description: The type of its filesystem.
                            volumeAttributes:
                              additionalProperties:
                                type: string
                              description: The driver's own settings.
                              maxProperties: 64
                              type: object
                            nodePublishSecretRef:
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                              description: A Secret that the driver is given.
                          required:
                          - driver
                          type: object
                          description: An inline volume of a CSI driver.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of configMap, secret, emptyDir, persistentVolumeClaim, projected, csi
                        rule: '[has(self.configMap), has(self.secret), has(self.emptyDir), has(self.persistentVolumeClaim),
                          has(self.projected), has(self.csi)].exists_one(is_set, is_set)'
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  volumeMounts:
                    description: Where those volumes appear.
                    items:
                      properties:
                        name:
                          description: One of runtime.volumes.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: 'config, state, tmp, auth and kube-api-access-* are the operator''s: choose another name'
                            rule: '!self.matches(''^(config|state|tmp|auth|kube-api-access-.*)$'')'
                        mountPath:
                          description: Where it appears in the container.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: must be an absolute path below /, with no colon and no empty, . or .. part
                            rule: '!self.matches(''^([^/]|/?$)|//|/[.][.]?(/|$)|:'')'
                          - message: 'would hide the runtime''s own files: it cannot be /tmp, or at, in or above /etc/threadyard,
                              /var/lib/threadyard, /opt/threadyard, /dev/termination-log, /proc, /sys, /var/run/secrets/kubernetes.io,
                              /run/secrets/kubernetes.io'
                            rule: '!self.matches(''^(/etc/threadyard|/var/lib/threadyard|/opt/threadyard|/dev/termination-log|/proc|/sys|/var/run/secrets/kubernetes[.]io|/run/secrets/kubernetes[.]io)(/|$)|^(/tmp|/dev|/etc|/opt|/run|/run/secrets|/var|/var/lib|/var/run|/var/run/secrets)/?$'')'
                        subPath:
                          maxLength: 256
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a relative path, with no .. part
                            rule: '!self.matches(''^/|(^|/)[.][.](/|$)'')'
                          description: A file or folder of the volume, in place of all of it. Changes to its source do not
                            reach such a mount.
                        readOnly:
                          type: boolean
                          description: Whether the mount is read-only.
                      required:
                      - name
                      - mountPath
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - mountPath
                    x-kubernetes-list-type: map
                  affinity:
                    properties:
                      nodeAffinity:
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                description: A node must match one of these.
                                items:
                                  properties:
                                    matchExpressions:
                                      description: Requirements that a node must all meet.
                                      items:
                                        properties:
                                          key:
                                            description: The key of a node's label. The administrator must allow it.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label is compared.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                            type: string
                                          values:
                                            description: What it is compared with.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: must be empty with Exists and DoesNotExist, and not with any other operator
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) || size(self.values)
                                            == 0)
                                        - fieldPath: .values
                                          message: must be one whole number with Gt and Lt
                                          rule: '!(self.operator in [''Gt'', ''Lt'']) || !has(self.values) || (size(self.values)
                                            == 1 && self.values[0].matches(''^[0-9]{1,18}$''))'
                                      maxItems: 16
                                      minItems: 1
                                      type: array
                                  required:
                                  - matchExpressions
                                  type: object
                                maxItems: 16
                                minItems: 1
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                            description: The only nodes that may take a Pod.
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: The nodes that are tried first.
                            items:
                              properties:
                                weight:
                                  description: How much this counts beside other preferences.
                                  maximum: 100
                                  minimum: 1
                                  type: integer
                                preference:
                                  properties:
                                    matchExpressions:
                                      description: Requirements that a node must all meet.
                                      items:
                                        properties:
                                          key:
                                            description: The key of a node's label. The administrator must allow it.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label is compared.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                            type: string
                                          values:
                                            description: What it is compared with.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: must be empty with Exists and DoesNotExist, and not with any other operator
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) || size(self.values)
                                            == 0)
                                        - fieldPath: .values
                                          message: must be one whole number with Gt and Lt
                                          rule: '!(self.operator in [''Gt'', ''Lt'']) || !has(self.values) || (size(self.values)
                                            == 1 && self.values[0].matches(''^[0-9]{1,18}$''))'
                                      maxItems: 16
                                      minItems: 1
                                      type: array
                                  required:
                                  - matchExpressions
                                  type: object
                                  description: The nodes that it is about.
                              required:
                              - weight
                              - preference
                              type: object
                            maxItems: 16
                            type: array
                        type: object
                        description: The nodes to run on. The administrator must allow each key.
                      podAffinity:
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that must all be met.
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        type: string
                                      description: Labels that must all be there.
                                      maxProperties: 16
                                      type: object
                                      x-kubernetes-validations:
                                      - message: each key must be a label's, such as example.com/team
                                        rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                                    matchExpressions:
                                      description: Requirements that must all be met.
                                      items:
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label is compared.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            description: What it is compared with.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: must be empty with Exists and DoesNotExist, and not with any other operator
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) || size(self.values)
                                            == 0)
                                      maxItems: 16
                                      type: array
                                  type: object
                                  description: The Pods that it is about, in the app's own namespace. The runtime's have the
                                    label threadyard.dev/app.
                                topologyKey:
                                  description: The node label that says what is one place. The administrator must allow any
                                    but the hostname and the zone.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                matchLabelKeys:
                                  description: Labels in which those Pods must equal the new one, such as pod-template-hash.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 16
                                  type: array
                              required:
                              - labelSelector
                              - topologyKey
                              type: object
                            maxItems: 16
                            type: array
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that are met where they can be.
                            items:
                              properties:
                                weight:
                                  description: How much this counts beside other preferences.
                                  maximum: 100
                                  minimum: 1
                                  type: integer
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: Labels that must all be there.
                                          maxProperties: 16
                                          type: object
                                          x-kubernetes-validations:
                                          - message: each key must be a label's, such as example.com/team
                                            rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                                        matchExpressions:
                                          description: Requirements that must all be met.
                                          items:
                                            properties:
                                              key:
                                                description: The label's key.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label is compared.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: What it is compared with.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 64
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-validations:
                                            - fieldPath: .values
                                              message: must be empty with Exists and DoesNotExist, and not with any other
                                                operator
                                              rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) ||
                                                size(self.values) == 0)
                                          maxItems: 16
                                          type: array
                                      type: object
                                      description: The Pods that it is about, in the app's own namespace. The runtime's have
                                        the label threadyard.dev/app.
                                    topologyKey:
                                      description: The node label that says what is one place. The administrator must allow
                                        any but the hostname and the zone.
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      type: string
                                    matchLabelKeys:
                                      description: Labels in which those Pods must equal the new one, such as pod-template-hash.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 16
                                      type: array
                                  required:
                                  - labelSelector
                                  - topologyKey
                                  type: object
                                  description: The Pods and the place that it is about.
                              required:
                              - weight
                              - podAffinityTerm
                              type: object
                            maxItems: 16
                            type: array
                        type: object
                        description: Pods of the app's own namespace to run near.
                      podAntiAffinity:
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that must all be met.
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        type: string
                                      description: Labels that must all be there.
                                      maxProperties: 16
                                      type: object
                                      x-kubernetes-validations:
                                      - message: each key must be a label's, such as example.com/team
                                        rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                                    matchExpressions:
                                      description: Requirements that must all be met.
                                      items:
                                        properties:
                                          key:
                                            description: The label's key.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label is compared.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            description: What it is compared with.
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-validations:
                                        - fieldPath: .values
                                          message: must be empty with Exists and DoesNotExist, and not with any other operator
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) || size(self.values)
                                            == 0)
                                      maxItems: 16
                                      type: array
                                  type: object
                                  description: The Pods that it is about, in the app's own namespace. The runtime's have the
                                    label threadyard.dev/app.
                                topologyKey:
                                  description: The node label that says what is one place. The administrator must allow any
                                    but the hostname and the zone.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                matchLabelKeys:
                                  description: Labels in which those Pods must equal the new one, such as pod-template-hash.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 16
                                  type: array
                              required:
                              - labelSelector
                              - topologyKey
                              type: object
                            maxItems: 16
                            type: array
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that are met where they can be.
                            items:
                              properties:
                                weight:
                                  description: How much this counts beside other preferences.
                                  maximum: 100
                                  minimum: 1
                                  type: integer
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: Labels that must all be there.
                                          maxProperties: 16
                                          type: object
                                          x-kubernetes-validations:
                                          - message: each key must be a label's, such as example.com/team
                                            rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                                        matchExpressions:
                                          description: Requirements that must all be met.
                                          items:
                                            properties:
                                              key:
                                                description: The label's key.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label is compared.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: What it is compared with.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 64
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-validations:
                                            - fieldPath: .values
                                              message: must be empty with Exists and DoesNotExist, and not with any other
                                                operator
                                              rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) ||
                                                size(self.values) == 0)
                                          maxItems: 16
                                          type: array
                                      type: object
                                      description: The Pods that it is about, in the app's own namespace. The runtime's have
                                        the label threadyard.dev/app.
                                    topologyKey:
                                      description: The node label that says what is one place. The administrator must allow
                                        any but the hostname and the zone.
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      type: string
                                    matchLabelKeys:
                                      description: Labels in which those Pods must equal the new one, such as pod-template-hash.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 16
                                      type: array
                                  required:
                                  - labelSelector
                                  - topologyKey
                                  type: object
                                  description: The Pods and the place that it is about.
                              required:
                              - weight
                              - podAffinityTerm
                              type: object
                            maxItems: 16
                            type: array
                        type: object
                        description: Pods of the app's own namespace to run apart from.
                    type: object
                    description: The nodes to run on, and the Pods to run near or apart from.
                  topologySpreadConstraints:
                    items:
                      properties:
                        topologyKey:
                          description: The node label that says what is one place. The administrator must allow any but the
                            hostname and the zone.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        maxSkew:
                          description: The most by which two places' numbers of Pods may differ.
                          maximum: 1000
                          minimum: 1
                          type: integer
                        whenUnsatisfiable:
                          description: What becomes of a Pod that would pass that.
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                          type: string
                        labelSelector:
                          properties:
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that must all be there.
                              maxProperties: 16
                              type: object
                              x-kubernetes-validations:
                              - message: each key must be a label's, such as example.com/team
                                rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                            matchExpressions:
                              description: Requirements that must all be met.
                              items:
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: How the label is compared.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: What it is compared with.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 64
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .values
                                  message: must be empty with Exists and DoesNotExist, and not with any other operator
                                  rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) || size(self.values)
                                    == 0)
                              maxItems: 16
                              type: array
                          type: object
                          description: 'The Pods that are counted. Omitted: the runtime''s, of one revision.'
                        matchLabelKeys:
                          description: Labels in which those Pods must equal the new one.
                          items:
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          maxItems: 16
                          type: array
                        minDomains:
                          maximum: 1000
                          minimum: 1
                          type: integer
                          description: The fewest places to spread over.
                        nodeAffinityPolicy:
                          enum:
                          - Honor
                          - Ignore
                          type: string
                          description: Whether only nodes that the Pod selects are counted.
                        nodeTaintsPolicy:
                          enum:
                          - Honor
                          - Ignore
                          type: string
                          description: Whether only nodes whose taints the Pod tolerates are counted.
                      required:
                      - topologyKey
                      - maxSkew
                      - whenUnsatisfiable
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .minDomains
                        message: needs whenUnsatisfiable DoNotSchedule
                        rule: '!has(self.minDomains) || self.whenUnsatisfiable == ''DoNotSchedule'''
                    maxItems: 8
                    type: array
                    description: 'How the Pods are spread. Omitted, on Postgres: over nodes and zones, where they can be.'
                    x-kubernetes-list-map-keys:
                    - topologyKey
                    - whenUnsatisfiable
                    x-kubernetes-list-type: map
                  networkPolicy:
                    properties:
                      from:
                        description: 'Who may reach the API, beside the app''s own replicas. Omitted or empty: nobody.'
                        items:
                          properties:
                            podSelector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must all be there.
                                  maxProperties: 16
                                  type: object
                                  x-kubernetes-validations:
                                  - message: each key must be a label's, such as example.com/team
                                    rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                                matchExpressions:
                                  description: Requirements that must all be met.
                                  items:
                                    properties:
                                      key:
                                        description: The label's key.
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How the label is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: What it is compared with.
                                        items:
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 64
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: must be empty with Exists and DoesNotExist, and not with any other operator
                                      rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) || size(self.values)
                                        == 0)
                                  maxItems: 16
                                  type: array
                              type: object
                              description: Pods, of the app's own namespace unless namespaceSelector is set too. {} is all
                                of them.
                            namespaceSelector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must all be there.
                                  maxProperties: 16
                                  type: object
                                  x-kubernetes-validations:
                                  - message: each key must be a label's, such as example.com/team
                                    rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                                matchExpressions:
                                  description: Requirements that must all be met.
                                  items:
                                    properties:
                                      key:
                                        description: The label's key.
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How the label is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: What it is compared with.
                                        items:
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 64
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: must be empty with Exists and DoesNotExist, and not with any other operator
                                      rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) || size(self.values)
                                        == 0)
                                  maxItems: 16
                                  type: array
                              type: object
                              description: Namespaces, each of which has the label kubernetes.io/metadata.name. {} is all
                                of them.
                            ipBlock:
                              properties:
                                cidr:
                                  description: A range of addresses.
                                  maxLength: 43
                                  type: string
                                  x-kubernetes-validations:
                                  - message: 'must be an address or a CIDR range with no host bits, such as 198.51.100.0/24:
                                      a NetworkPolicy cannot match a hostname'
                                    rule: isIP(self) || (isCIDR(self) && cidr(self) == cidr(self).masked())
                                except:
                                  description: Parts of it that are left out.
                                  items:
                                    maxLength: 43
                                    type: string
                                    x-kubernetes-validations:
                                    - message: 'must be an address or a CIDR range with no host bits, such as 198.51.100.0/24:
                                        a NetworkPolicy cannot match a hostname'
                                      rule: isIP(self) || (isCIDR(self) && cidr(self) == cidr(self).masked())
                                  maxItems: 32
                                  type: array
                              required:
                              - cidr
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .except
                                message: each must be a part of cidr
                                rule: '!has(self.except) || self.except.all(hole, isCIDR(self.cidr) && hole != self.cidr &&
                                  (isCIDR(hole) ? cidr(self.cidr).containsCIDR(hole) : cidr(self.cidr).containsIP(hole)))'
                              description: Addresses outside the cluster, such as a load balancer's.
                          type: object
                          x-kubernetes-validations:
                          - message: set podSelector, namespaceSelector or both; or else ipBlock alone
                            rule: has(self.ipBlock) != (has(self.podSelector) || has(self.namespaceSelector))
                        maxItems: 64
                        type: array
                      metricsFrom:
                        description: 'Who may reach the metrics. Omitted or empty: nobody.'
                        items:
                          properties:
                            podSelector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must all be there.
                                  maxProperties: 16
                                  type: object
                                  x-kubernetes-validations:
                                  - message: each key must be a label's, such as example.com/team
                                    rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                                matchExpressions:
                                  description: Requirements that must all be met.
                                  items:
                                    properties:
                                      key:
                                        description: The label's key.
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How the label is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: What it is compared with.
                                        items:
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 64
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: must be empty with Exists and DoesNotExist, and not with any other operator
                                      rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) || size(self.values)
                                        == 0)
                                  maxItems: 16
                                  type: array
                              type: object
                              description: Pods, of the app's own namespace unless namespaceSelector is set too. {} is all
                                of them.
                            namespaceSelector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must all be there.
                                  maxProperties: 16
                                  type: object
                                  x-kubernetes-validations:
                                  - message: each key must be a label's, such as example.com/team
                                    rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                                matchExpressions:
                                  description: Requirements that must all be met.
                                  items:
                                    properties:
                                      key:
                                        description: The label's key.
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How the label is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: What it is compared with.
                                        items:
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 64
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: must be empty with Exists and DoesNotExist, and not with any other operator
                                      rule: (self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) || size(self.values)
                                        == 0)
                                  maxItems: 16
                                  type: array
                              type: object
                              description: Namespaces, each of which has the label kubernetes.io/metadata.name. {} is all
                                of them.
                            ipBlock:
                              properties:
                                cidr:
                                  description: A range of addresses.
                                  maxLength: 43
                                  type: string
                                  x-kubernetes-validations:
                                  - message: 'must be an address or a CIDR range with no host bits, such as 198.51.100.0/24:
                                      a NetworkPolicy cannot match a hostname'
                                    rule: isIP(self) || (isCIDR(self) && cidr(self) == cidr(self).masked())
                                except:
                                  description: Parts of it that are left out.
                                  items:
                                    maxLength: 43
                                    type: string
                                    x-kubernetes-validations:
                                    - message: 'must be an address or a CIDR range with no host bits, such as 198.51.100.0/24:
                                        a NetworkPolicy cannot match a hostname'
                                      rule: isIP(self) || (isCIDR(self) && cidr(self) == cidr(self).masked())
                                  maxItems: 32
                                  type: array
                              required:
                              - cidr
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .except
                                message: each must be a part of cidr
                                rule: '!has(self.except) || self.except.all(hole, isCIDR(self.cidr) && hole != self.cidr &&
                                  (isCIDR(hole) ? cidr(self.cidr).containsCIDR(hole) : cidr(self.cidr).containsIP(hole)))'
                              description: Addresses outside the cluster, such as a load balancer's.
                          type: object
                          x-kubernetes-validations:
                          - message: set podSelector, namespaceSelector or both; or else ipBlock alone
                            rule: has(self.ipBlock) != (has(self.podSelector) || has(self.namespaceSelector))
                        maxItems: 64
                        type: array
                    type: object
                    description: 'Who may connect to the runtime''s Pods. A change applies at once. Omitted: the operator
                      makes no policy.'
                type: object
                x-kubernetes-validations:
                - fieldPath: .volumeMounts
                  message: each must name one of runtime.volumes
                  rule: '!has(self.volumeMounts) || self.volumeMounts.all(mount, has(self.volumes) && self.volumes.exists(volume,
                    volume.name == mount.name))'
                default: {}
                description: The Pods that serve the API.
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
                  startupTimeout:
                    default: 5m
                    description: How long a tool call waits for a sandbox that may yet start.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                      rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('87600h')
                  commandTimeout:
                    default: 2m
                    description: How long a command may run, unless it is given a timeout of its own.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                      rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('87600h')
                  maxCommandTimeout:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                      rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('87600h')
                    description: 'The longest timeout that an agent or a caller may give a command. A value under commandTimeout
                      has no effect. Omitted: commandTimeout.'
                  idleTimeout:
                    default: 10m
                    description: How long an unused sandbox keeps its Pod.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 168h, up to 87600h, and at least 1s
                      rule: self.matches(r'^(([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('87600h')
                  retention:
                    default: 168h
                    description: How long a workspace outlives its last use, or forever.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 10m or 168h, up to 87600h, or forever
                      rule: self.matches(r'^(forever|([0-9]{1,5}(\.[0-9]{1,3})?h|[0-9]{1,7}(\.[0-9]{1,3})?(ms|s|m)){1,4})$')
                        && (self == 'forever' || duration(self) <= duration('87600h'))
                  warm:
                    default: 0
                    description: How many unused sandboxes are kept running, so that a new thread starts at once.
                    maximum: 500
                    minimum: 0
                    type: integer
                  quota:
                    properties:
                      sandboxes:
                        minimum: 0
                        type: integer
                        description: Pods at once, warm ones included.
                      workspaces:
                        minimum: 0
                        type: integer
                        description: Volumes, sleeping and warm ones included.
                      cpu:
                        maxLength: 32
                        minimum: 0
                        pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                        x-kubernetes-int-or-string: true
                        description: The sum of the Pods' CPU limits.
                      memory:
                        maxLength: 32
                        minimum: 0
                        pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                        x-kubernetes-int-or-string: true
                        description: The sum of the Pods' memory limits.
                      storage:
                        maxLength: 32
                        minimum: 0
                        pattern: ^([0-9]{1,18}(?:\.[0-9]{1,9})?)(m|k|[MGTP]|[KMGTP]i)?$
                        x-kubernetes-int-or-string: true
                        description: The sum of the volumes' sizes.
                    type: object
                    default: {}
                    description: The most that the app's sandboxes may take together, warm ones included. An omitted amount
                      is the administrator's cap.
                  namespace:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    description: 'A namespace that an administrator has offered to this app. Omitted: the operator makes one.
                      Immutable.'
                type: object
                x-kubernetes-validations:
                - fieldPath: .namespace
                  message: 'is immutable: the workspaces are in it'
                  rule: has(self.__namespace__) == has(oldSelf.__namespace__) && (!has(self.__namespace__) || self.__namespace__
                    == oldSelf.__namespace__)
                default: {}
                description: The Pod and disk that each thread gets.
            type: object
            x-kubernetes-validations:
            - fieldPath: .agents
              message: set agents, image or both; or, for sandboxes alone, turn on server.sandboxApi.commands
              rule: has(self.image) || (has(self.agents) && size(self.agents) > 0) || self.?server.?sandboxApi.?commands.orValue(false)
                || self.?server.?sandboxApi.?ports.orValue(false)
            - fieldPath: .replicas
              message: 'must be 0 or 1 with SQLite, which has a single writer: set storage.postgres for more'
              rule: self.replicas <= 1 || has(self.storage.postgres)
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
              replicas:
                default: 0
                description: How many runtime Pods there are.
                type: integer
              selector:
                type: string
                description: The labels of the runtime's Pods, for an autoscaler.
              url:
                type: string
                description: The API's address inside the cluster.
              sandboxNamespace:
                type: string
                description: The namespace that holds the threads' sandboxes.
              runtimeCheck:
                properties:
                  subject:
                    description: A digest of what was checked.
                    type: string
                  result:
                    description: 'Pending: the check could not run, and is tried again. Skipped: it was given up.'
                    enum:
                    - Passed
                    - Failed
                    - Pending
                    - Skipped
                    type: string
                  attempts:
                    description: How often this subject has been tried.
                    type: integer
                  checkedAt:
                    description: When the last attempt ended.
                    format: date-time
                    type: string
                  reason:
                    type: string
                    description: Why it failed, as one CamelCase word.
                  message:
                    type: string
                    description: Why it failed or could not run, for people.
                  unset:
                    items:
                      type: string
                    type: array
                    description: The variables without which a model cannot be called.
                required:
                - subject
                - result
                - attempts
                - checkedAt
                type: object
                description: The operator's record of the last check of the runtime. Read the conditions instead.
              sandboxCheck:
                properties:
                  subject:
                    description: A digest of what was checked.
                    type: string
                  result:
                    description: 'Pending: the check could not run, and is tried again. Skipped: it was given up.'
                    enum:
                    - Passed
                    - Failed
                    - Pending
                    - Skipped
                    type: string
                  attempts:
                    description: How often this subject has been tried.
                    type: integer
                  checkedAt:
                    description: When the last attempt ended.
                    format: date-time
                    type: string
                  reason:
                    type: string
                    description: Why it failed, as one CamelCase word.
                  message:
                    type: string
                    description: Why it failed or could not run, for people.
                  unset:
                    items:
                      type: string
                    type: array
                    description: The variables without which a model cannot be called.
                required:
                - subject
                - result
                - attempts
                - checkedAt
                type: object
                description: The operator's record of the last check of the sandbox image. Read the conditions instead.
              setupCheck:
                properties:
                  subject:
                    description: A digest of what was checked.
                    type: string
                  result:
                    description: 'Pending: the check could not run, and is tried again. Skipped: it was given up.'
                    enum:
                    - Passed
                    - Failed
                    - Pending
                    - Skipped
                    type: string
                  attempts:
                    description: How often this subject has been tried.
                    type: integer
                  checkedAt:
                    description: When the last attempt ended.
                    format: date-time
                    type: string
                  reason:
                    type: string
                    description: Why it failed, as one CamelCase word.
                  message:
                    type: string
                    description: Why it failed or could not run, for people.
                  unset:
                    items:
                      type: string
                    type: array
                    description: The variables without which a model cannot be called.
                required:
                - subject
                - result
                - attempts
                - checkedAt
                type: object
                description: The operator's record of the last check of the workspace's setup. Read the conditions instead.
              sandboxFiles:
                type: string
                description: The ConfigMap, in the sandbox namespace, that holds the operator's copy of sandbox.files.
              egressProxy:
                type: string
                description: The address at which sandboxes reach the egress proxy, if the app names hosts.
            type: object
            description: What the operator last observed.
            default:
              observedGeneration: -1
