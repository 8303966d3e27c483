turns:
  - user: Run echo hello.
    steps:
      - calls: [{name: shell, arguments: {command: echo hello}}]
      - reply: It printed hello.
