turns:
  - user: In one word, the capital of France?
    steps:
      - reply: Paris
  - user: In one word, the capital of Spain?
    steps:
      - reply: Madrid
