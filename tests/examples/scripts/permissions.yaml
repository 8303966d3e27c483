turns:
  - user: Run git push.
    steps:
      - calls: [{name: runBash, arguments: {command: git push}}]
      - reply: I am not allowed to run git push.
  - user: Run python3 --version.
    steps:
      - calls: [{name: runBash, arguments: {command: python3 --version}}]
      - {reply: "It printed: ", quoteResult: true}
