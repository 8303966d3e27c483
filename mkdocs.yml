site_name: Threadyard
site_description: A Kubernetes operator and runtime for LangGraph agents, with a Pod and a disk for each thread.
# Links then work when site/ is opened from a disk, with no server.
use_directory_urls: false

theme:
  name: material
  custom_dir: .ci/manual/theme
  # The theme's own fonts come from Google, which would learn of every reader.
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey, accent: indigo}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey, accent: indigo}
extra_css: [manual.css]

hooks: [.ci/manual/repository_links.py, .ci/manual/console_blocks.py]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that GitHub makes, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - index.md
      - tutorial.md
      - concepts/overview.md
      - examples.md
      - Whole jobs: [guides/chart.md, guides/bugfix.md, guides/webapp.md]
  - Write agents:
      - Basics:
          - guides/agents/apps.md
          - guides/agents/routes.md
          - guides/agents/models.md
          - guides/agents/tools.md
          - guides/agents/workspace.md
          - guides/agents/permissions.md
      - What an agent can have:
          - guides/agents/planning.md
          - guides/agents/skills.md
          - guides/agents/subagents.md
          - guides/agents/memory.md
          - guides/agents/typed-answers.md
          - guides/agents/mcp.md
          - guides/agents/langchain.md
          - guides/agents/langgraph.md
      - Trying it out:
          - guides/agents/testing.md
          - guides/agents/evals.md
          - guides/agents/inspector.md
      - Recipes:
          - A tool of your own: guides/tool.md
          - Search with pgvector: guides/documents.md
          - Search with Pinecone: guides/pinecone.md
  - Call agents:
      - Threadyard's API:
          - guides/clients/first-client.md
          - guides/clients/client.md
          - guides/clients/streams.md
          - guides/clients/runs.md
          - guides/clients/threads.md
          - guides/clients/ag-ui.md
      - A thread's sandbox:
          - guides/clients/files.md
          - guides/clients/previews.md
          - guides/clients/fork.md
          - guides/clients/sandbox-api.md
      - LangGraph's API:
          - guides/moving.md
          - guides/langgraph/langgraph-json.md
          - guides/langgraph/langgraph-api.md
          - guides/langgraph/langgraph-assistants.md
          - guides/langgraph/langgraph-store.md
          - guides/langgraph/langgraph-thread-streams.md
          - guides/langgraph/langgraph-auth.md
          - guides/langgraph/langgraph-sandbox.md
  - Operate:
      - On a cluster:
          - guides/operating/install.md
          - guides/operating/deploying.md
          - guides/operating/checks.md
          - guides/operating/runtime-pods.md
          - guides/operating/setup.md
          - guides/operating/egress.md
          - guides/operating/storage.md
          - guides/operating/stores.md
          - scaling.md
          - guides/operating/observability.md
          - guides/operating/troubleshooting.md
      - Users and their data:
          - guides/operating/authentication.md
          - guides/operating/middleware.md
          - guides/operating/fair-use.md
          - guides/operating/audit.md
          - guides/operating/administration.md
          - guides/operating/memory-administration.md
      - Elsewhere:
          - guides/operating/embedding.md
          - guides/operating/serverless.md
          - guides/operating/langgraph-target.md
      - Recipes:
          - Sign-in with OpenID: guides/sign-in.md
          - Postgres with pgvector: guides/pgvector.md
          - OpenTelemetry: guides/opentelemetry.md
          - Docker, with no cluster: guides/docker.md
  - Concepts:
      - security.md
      - concepts/failure-modes.md
      - concepts/commands.md
      - concepts/model-calls.md
      - concepts/context.md
      - concepts/architecture.md
  - Reference:
      - Configuration:
          - reference/agentapp.md
          - reference/sandboxthread.md
          - reference/settings.md
          - reference/cli.md
          - reference/error-codes.md
      - Interfaces:
          - reference/api.md
          - reference/python.md
          - reference/python-memory.md
          - reference/python-client.md
          - reference/python-testing.md
          - reference/python-extending.md
          - reference/scripted-model.md
  - Project:
      - benchmarks.md
      - untested.md
      - differences.md
      - reference/langgraph-differences.md
      - Working on Threadyard: [development/test-cluster.md, development/chaos.md]
