resources: [resources.yaml]
tests:
  - name: the highest bid wins while its auction is open, and gives its category's average
    inputs:
      - {topic: auction, key: 1, value: {seller: 7, category: 10, date_time: 1000, expires: 5000}}
      - {topic: bid, key: 1, value: {bidder: 8, price: 600, date_time: 2000}}
      - {topic: bid, key: 1, value: {bidder: 9, price: 750, date_time: 3000}}
      - {topic: bid, key: 1, value: {bidder: 8, price: 900, date_time: 6000}}
    outputs:
      - {topic: Q9, key: 1, value: {seller: 7, expires: 5000, bidder: 8, price: 600}}
      - {topic: Q9, key: 1, value: {seller: 7, expires: 5000, bidder: 9, price: 750}}
      - {topic: Q4, key: 10, value: {price: 600.0}}
      - {topic: Q4, key: 10, value: {price: 750.0}}
