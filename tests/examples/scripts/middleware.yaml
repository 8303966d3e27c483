turns:
  - user: Say hello.
    steps:
      - reply: Hello.
