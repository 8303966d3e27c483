turns:
  - user: Ann prefers French.
    steps:
      - calls:
          - name: remember
            arguments: {data: {subject: Ann, attribute: language, value: French}, content: Ann prefers French.}
      - reply: "Noted: Ann prefers French."
  # This turn matches only if the record is in the list that the model is shown.
  - user: Which language does Ann like?
    system: Ann prefers French.
    steps:
      - reply: Ann prefers French.
