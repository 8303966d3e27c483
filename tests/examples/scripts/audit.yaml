turns:
  - user: Make a folder named build.
    steps:
      - calls: [{name: runBash, arguments: {command: mkdir build}}]
      - reply: I made it.
