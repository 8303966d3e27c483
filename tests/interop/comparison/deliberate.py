"""The differences that stay: each by its name in langgraph-differences.md, with patterns for where it shows."""

_SERVER_METADATA = "langgraph_(api_url|api_version|host|plan|version|request_id)|run_attempt"
_TASK_METADATA = "checkpoint_(id|ns|map)|langgraph_(checkpoint_ns|node|path|step|triggers)"

DELIBERATE = {
    # Requests and errors
    "Errors": [r"\.error\.code extra$", r"\.error\.detail changed$", r"^store: bad dot\.error changed$"],
    "Ids": [r"^bad_thread_requests: not a uuid 200 for 422$", r"^default_assistants: by graph id 200 for 422$"],
    "A run that cannot start": [
        r"^bad_run_requests: invalid input 422 for 200$",
        r"^several_interrupts: no id 422 for 200$",
    ],
    "A missing run, checkpoint or thread": [
        r"^(run_records: get missing/(join|stream)|cancel_rollback: join) 404 for 200$",
        r": unknown checkpoint 404 for 200$",
        r"^thread_records: post missing/copy 404 for 409$",
    ],
    "An empty namespace": [r"^store: bad empty 422 for 400$"],
    "Fields about the server": [
        rf"(metadata|\.data\[\])\.({_SERVER_METADATA}) lacking$",
        r"\.configurable\.(__\w+|langgraph_request_id|user_id) lacking$",
        r"\.kwargs\.config\.configurable\.langgraph_auth_\w+ lacking$",
        r"\.kwargs\.(feedback_keys|temporary) lacking$",
        r"^bad_thread_requests: ok\.body\.services lacking$",
    ],
    # Threads
    "A thread's fields": [
        r"^(thread_\w+|strategy_\w+|copy|cancel_pending): [^.]+\.body(\[\])?\.(error|interrupts) extra$",
        r"^strategy_\w+: busy\.body\.values changed$",
        r"^thread_ttl: get\.body\.ttl extra$",
        r"^config_and_context: \w+ thread\.body\.config\.(tags|recursion_limit) lacking$",
        r"^(supersteps|copy): .*\.body\.config\.configurable extra$",
        r"^cancel_\w+: cancelled thread\.body\.error changed$",
    ],
    "A thread's graph": [
        r"^cancel_pending: waiting\.body\.(metadata|config)\.\w+ lacking$",
        r"^(stateless|missing_thread_is_made): .*\.metadata\.graph_id extra$",
    ],
    "Searching": [r"^thread_search: (count )?values 200 for 500$", r"^thread_search: (count )?in a list\.body"],
    "Copying": [
        r"^copy: while busy 409 for 200$",
        r"^copy: cop(y|ied thread)\.body\.(status changed|values extra)$",
        r"^copy: copied runs\.body\[\] extra$",
    ],
    "Pruning": [r"^prune: keep latest 200 for 422$"],
    "Supersteps with no graph": [r"^supersteps: no graph 400 for 201$"],
    # State
    "A checkpoint's metadata": [
        rf"\.metadata\.({_TASK_METADATA}|user_id) lacking$",
        r"^mode_(checkpoints|debug)\w*: answer\..*\.metadata\.thread_id lacking$",
        r"^(supersteps|state_updates): .*\.metadata\.(run_id|assistant_id|langgraph_auth_user_id) extra$",
        r"^branches: replay history\.body\[fork\]\.metadata\.\w+ lacking$",
        r"^state_and_history: by id\.body\.checkpoint\.checkpoint_ns extra$",
    ],
    "A task's error": [r"\.body.*\.tasks\[\]\.error changed$"],
    "An interrupt's schema": [r"\.__interrupt__\[\]\.response_schema lacking$"],
    "Branches": [
        r"^branches: edit history\.body\[fork\] extra$",
        r"^branches: edit (state|history)\.body(\[\w+\])?\.metadata\.step changed$",
        r"^branches: edit (history|runs)\.body.*checkpoint_id changed$",
    ],
    "A checkpoint in a subgraph": [
        r"^subgraph: branch inside 422 for 200$",
        r"^subgraph: go on\.body\.(__interrupt__ lacking|log\[\] extra)$",
    ],
    # Runs
    "Durability": [r"\.kwargs\.durability changed$", r"^durability: checkpoints changed$"],
    "Config with context": [r"^config_and_context: both 200 for 400$"],
    "The result of a paused run": [
        r"^interrupt: join\.body\.(log|_private) extra$",
        r"^several_interrupts: one\.body\.log\[\] extra$",
    ],
    "An answer with no interrupt": [
        r"^bad_run_requests: resume nothing\.body\.",
        r"^mode_events\w*: answer\..*\.input\.(resume|goto) changed$",
    ],
    "Changing graphs": [r"^another_graph: no input 409 for 200$"],
    "Cancelling": [r"^cancel_\w+: cancel\.headers\.(content-)?location lacking$"],
    "Deleting a run": [r"^delete_in_flight: run 409 for 204$"],
    "A stateless run's address": [r"^stateless: \w+\.headers\.(content-)?location changed$"],
    # Streams
    "Resuming a stream": [r"\.events\[[^]]*\]\.id extra$", r"\.kwargs\.resumable changed$"],
    "Joining a stream": [r"^join_in_flight: no id\.events", r"^rejoin: one mode\.events\[metadata\] extra$"],
    "More stream modes": [r"^mode_(tools|lifecycle)\w*: \w+ 200 for 422$"],
    # Assistants, crons and the store
    "An assistant's earlier version": [
        r"^assistants: (latest|rename|search \w+)\.body.*\.context\.(colour lacking|tone extra)$"
    ],
    "An updated cron": [r"^crons: .*\.next_run_date changed$", r"^crons: .*\.payload\.metadata\.a extra$"],
    "The order of items": [r"^store: search all\.body\.items\[\]\.(key|namespace|value)"],
    "Scores": [r"^store: search query\.body\.items\[\]\.score changed$"],
}
