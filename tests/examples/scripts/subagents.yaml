turns:
  - user: Have the researcher check policy.md
    steps:
      - calls: [{name: task, arguments: {subagent: researcher, input: "Read policy.md. Can a kettle be returned?"}}]
      - reply: You can return a kettle within 30 days.
  - user: Read policy.md. Can a kettle be returned?
    steps:
      - calls: [{name: readFile, arguments: {path: policy.md}}]
      - reply: Yes, within 30 days.
