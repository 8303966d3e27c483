turns:
  - user: Use Python to work out 6 times 7.
    steps:
      - calls: [{name: runBash, arguments: {command: "python3 -c 'print(6 * 7)'"}}]
      - reply: 6 times 7 is 42.
  - user: Double it. Give only the number.
    steps:
      - reply: "84"
  - user: "Run: mkdir reports"
    steps:
      - calls: [{name: runBash, arguments: {command: mkdir reports}}]
      - reply: Created reports.
