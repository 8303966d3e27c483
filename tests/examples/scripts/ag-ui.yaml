turns:
  - user: Say only the word hello.
    steps:
      - reply: hello
