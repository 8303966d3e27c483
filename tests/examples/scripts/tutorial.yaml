turns:
  - user: How many days are there from
    steps:
      - calls: [{name: days_between, arguments: {start: "2027-01-01", end: "2027-03-01"}}]
      - reply: There are 59 days.
  - user: Save today's date in today.txt.
    steps:
      - calls: [{name: runBash, arguments: {command: date > today.txt}}]
      - reply: I saved it.
