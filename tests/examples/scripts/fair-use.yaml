turns:
  - user: Say hello.
    steps:
      - {reply: Hello., usage: {input: 1200, output: 3}}
