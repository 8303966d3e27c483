turns:
  - user: When did order 7 ship?
    steps:
      - calls: [{name: lookup_order, arguments: {order_id: 7}}]
      - reply: Order 7 shipped on 1 March 2026.
  - user: Refund 2000 on order 7.
    steps:
      - calls: [{name: refund, arguments: {order_id: 7, amount: 2000}}]
      - reply: I can't refund that much. Refunds over 1000 go to the finance team.
