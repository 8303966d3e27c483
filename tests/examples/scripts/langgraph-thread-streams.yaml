turns:
  - user: What is the capital of France?
    steps:
      - reply: Paris.
  - user: And of Spain?
    steps:
      - reply: Madrid.
