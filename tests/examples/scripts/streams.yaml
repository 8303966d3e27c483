turns:
  - user: "Run: echo working; sleep 600"
    steps:
      - calls: [{name: runBash, arguments: {command: echo working; sleep 600}}]
      - reply: The command timed out.
