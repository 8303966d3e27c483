turns:
  - user: Why is the checkout page slow?
    steps:
      - reply: My workspace has none of the shop's code. Can you send me the page's handler?
