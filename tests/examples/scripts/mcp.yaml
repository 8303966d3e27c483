turns:
  - user: Add 2 to the tally, then 3.
    steps:
      - calls: [{name: tally_add, arguments: {amount: 2}}]
      - calls: [{name: tally_add, arguments: {amount: 3}}]
      - reply: The tally is 5.
