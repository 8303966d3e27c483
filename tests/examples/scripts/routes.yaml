turns:
  - user: Hi
    steps:
      - reply: Hello! How can I help?
