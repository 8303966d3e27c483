turns:
  - user: Run seq 2000.
    steps:
      - calls: [{name: runBash, arguments: {command: seq 2000}}]
      - reply: It printed the numbers from 1 to 2000, one on each line.
  - user: The conversation to summarize
    steps:
      - reply: The user had seq 2000 run, which printed the numbers from 1 to 2000.
  - user: What was the last number?
    steps:
      - reply: The last number was 2000.
