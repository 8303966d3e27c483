turns:
  - user: Add up the numbers in data/sales.csv, and write only the sum to total.txt.
    steps:
      - calls: [{name: readFile, arguments: {path: data/sales.csv}}]
      - calls: [{name: writeFile, arguments: {path: total.txt, content: "8\n"}}]
      - reply: I wrote 8 to total.txt.
