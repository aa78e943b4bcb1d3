resources: [resources.yaml]
tests:
  - name: a payment is unsettled when ten minutes and the grace period have passed
    onePartition: a later payment is what moves time on
    inputs:
      - {topic: payments, key: p1, value: {card: tok-4417, amount: 18.40, made: 1000}}
      - {topic: payments, key: p2, value: {card: tok-9023, amount: 899.00, made: 2000}}
      - {topic: settlements, key: p1, value: {batch: 301, settled: 300000}}
      - {topic: payments, key: p3, value: {card: tok-1268, amount: 6.20, made: 700000}}
    outputs:
      - {topic: UNSETTLED, key: p2, value: {card: xxx-9023, amount: 899.00}, timestamp: 2000}

  - name: three payments in two minutes make a card busy, also across a minute's end
    inputs:
      - {topic: payments, key: p1, value: {card: tok-9023, amount: 1.00, made: 110000}}
      - {topic: payments, key: p2, value: {card: tok-9023, amount: 1.00, made: 125000}}
      - {topic: payments, key: p3, value: {card: tok-9023, amount: 899.00, made: 140000}}
    outputs:
      - topic: BUSY_CARDS
        key: tok-9023
        window: {start: 60000, end: 180000, type: time}
        value: {payments: 3, spent: 901.00}
