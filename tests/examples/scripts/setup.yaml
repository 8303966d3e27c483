turns:
  - user: Run cat sorted.txt.
    steps:
      - calls: [{name: runBash, arguments: {command: cat sorted.txt}}]
      - reply: The file lists apple, fig and pear.
