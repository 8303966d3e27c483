turns:
  - user: Write Python to language.txt.
    steps:
      - calls: [{name: writeFile, arguments: {path: language.txt, content: "Python\n"}}]
      - reply: Done.
  - user: Change it to Go.
    steps:
      - calls: [{name: writeFile, arguments: {path: language.txt, content: "Go\n"}}]
      - reply: Done.
