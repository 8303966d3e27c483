turns:
  - user: Add up sales.csv
    steps:
      - calls: [{name: readFile, arguments: {path: sales.csv}}]
      - calls: [{name: writeFile, arguments: {path: total.txt, content: "8\n"}}]
      - reply: The total is 8, and I saved it in total.txt.
