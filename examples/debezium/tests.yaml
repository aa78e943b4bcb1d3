resources: [resources.yaml]
tests:
  - name: an update corrects the total, and a deletion with its tombstone takes the order out once
    inputs:
      - {topic: shop.public.customers, key: {id: 1}, value: {op: r, after: {name: Harbour Books, country: GB}}}
      - {topic: shop.public.orders, key: {id: 10}, value: {op: c, after: {customer_id: 1, total: 20.00}}}
      - {topic: shop.public.orders, key: {id: 11}, value: {op: c, after: {customer_id: 1, total: 5.00}}}
      - {topic: shop.public.orders, key: {id: 10}, value: {op: u, after: {customer_id: 1, total: 24.00}}}
      - {topic: shop.public.orders, key: {id: 11}, value: {op: d, after: null}}
      - {topic: shop.public.orders, key: {id: 11}, value: null}
    outputs:
      - {topic: shop.revenue, key: GB, value: {orders: 1, total: 20.00}}
      - {topic: shop.revenue, key: GB, value: {orders: 2, total: 25.00}}
      - {topic: shop.revenue, key: GB, value: {orders: 2, total: 29.00}}
      - {topic: shop.revenue, key: GB, value: {orders: 1, total: 24.00}}

  - name: an order that comes before its customer's snapshot counts, and moves with the customer
    inputs:
      - {topic: shop.public.orders, key: {id: 10}, value: {op: c, after: {customer_id: 2, total: 8.50}}, timestamp: 1000}
      - {topic: shop.public.customers, key: {id: 2}, value: {op: r, after: {name: Linden Cafe, country: DE}}, timestamp: 2000}
      - {topic: shop.public.customers, key: {id: 2}, value: {op: u, after: {name: Linden Cafe, country: AT, tier: gold}}, timestamp: 3000}
    outputs:
      - {topic: shop.customers, key: {id: 2}, value: {name: Linden Cafe, country: DE, tier: null}}
      - {topic: shop.customers, key: {id: 2}, value: {name: Linden Cafe, country: AT, tier: gold}}
      - {topic: shop.revenue, key: DE, value: {orders: 1, total: 8.50}}
      - {topic: shop.revenue, key: DE, value: {orders: 0, total: 0.00}}
      - {topic: shop.revenue, key: AT, value: {orders: 1, total: 8.50}}
