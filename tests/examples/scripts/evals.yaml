turns:
  - user: My mug came broken.
    steps:
      - reply: I'm sorry about that. Send me your order number, and I will arrange a refund.
  - system: You grade
    steps:
      - reply: '{"score": 1, "reason": "It is polite, and offers a refund."}'
