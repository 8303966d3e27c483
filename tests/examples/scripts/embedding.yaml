turns:
  - user: What is the capital of France?
    steps:
      - reply: Paris.
