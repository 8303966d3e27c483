turns:
  - user: Use Python to work out 6 times 7.
    steps:
      - calls: [{name: runBash, arguments: {command: "python3 -c 'print(6 * 7)'"}}]
        usage: {input: 1180, output: 27}
      - reply: 6 times 7 is 42.
        usage: {input: 1221, cached: 1152, output: 12}
