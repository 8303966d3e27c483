turns:
  - user: I want a refund for my kettle.
    steps:
      - calls: [{name: readSkill, arguments: {name: refunds}}]
      - reply: When did you order it? I can offer you an exchange, if you would like one.
