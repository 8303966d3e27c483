turns:
  - user: What is the capital of Portugal?
    steps:
      - reply: The capital of Portugal is Lisbon.
