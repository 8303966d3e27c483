turns:
  - user: Ann prefers French.
    steps:
      - calls:
          - name: remember
            arguments: {data: {subject: Ann, predicate: language, value: French}, content: Ann prefers French.}
      - reply: I have proposed that for approval.
