turns:
  - user: Can I return a kettle
    system: within 30 days
    steps:
      - reply: Yes, you can return it, since you bought it within the last 30 days.
