turns:
  - user: Use Python to work out 6 times 7.
    steps:
      - calls: [{name: runBash, arguments: {command: "python3 -c 'print(6 * 7)'"}}]
      - reply: 6 times 7 is 42.
