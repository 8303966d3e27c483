turns:
  - user: I was charged twice!
    steps:
      - calls: [{name: finalAnswer, arguments: {team: billing, urgency: 4}}]
  - user: Best kettle I ever had.
    steps:
      - calls: [{name: finalAnswer, arguments: {tone: pleased, quote: Best kettle I ever had.}}]
