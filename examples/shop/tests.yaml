resources: [resources.yaml]
tests:
  - name: an order counts for the country that its customer had when it was placed
    inputs:
      - {topic: customers, key: c1, value: {country: DE}, timestamp: 1000}
      - {topic: orders, key: c1, value: {id: 1, placed: 2000, total: 10.50}}
      - {topic: orders, key: c1, value: {id: 2, placed: 3000, total: 4.50}}
      - {topic: customers, key: c1, value: {country: AT}, timestamp: 4000}
      - {topic: orders, key: c1, value: {id: 3, placed: 5000, total: 7.00}}
    outputs:
      - {topic: REVENUE, key: DE, value: {orders: 1, total: 10.50}, timestamp: 2000}
      - {topic: REVENUE, key: DE, value: {orders: 2, total: 15.00}, timestamp: 3000}
      - {topic: REVENUE, key: AT, value: {orders: 1, total: 7.00}, timestamp: 5000}

  - name: the order of an unknown customer is not lost
    inputs:
      - {topic: orders, key: c9, value: {id: 1, placed: 2000, total: 3.50}}
    outputs:
      - {topic: REVENUE, key: unknown, value: {orders: 1, total: 3.50}}

  - name: each line of an order adds to its product
    inputs:
      - topic: orders
        key: c1
        value: {placed: 1000, items: [{sku: beans, quantity: 2}, {sku: kettle, quantity: 1}]}
      - {topic: orders, key: c2, value: {placed: 2000, items: [{sku: beans, quantity: 3}]}}
    outputs:
      - {topic: UNITS_SOLD, key: beans, value: {units: 2}}
      - {topic: UNITS_SOLD, key: kettle, value: {units: 1}}
      - {topic: UNITS_SOLD, key: beans, value: {units: 5}}
