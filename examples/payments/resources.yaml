# Finds payments that the bank never settled, and cards that are used suspiciously often.
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: payments}
spec:
  sql: |
    CREATE STREAM payments (id STRING KEY, card STRING, amount DECIMAL(12, 2), made TIMESTAMP)
      WITH (kafka_topic='payments', value_format='JSON', partitions=4, timestamp='made');
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: settlements}
spec:
  sql: |
    CREATE STREAM settlements (payment STRING KEY, batch INT, settled TIMESTAMP)
      WITH (kafka_topic='settlements', value_format='JSON', partitions=4, timestamp='settled');
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: unsettled}
spec:
  sql: |
    -- With a grace period, a payment is called unsettled only once no settlement can still match it.
    CREATE STREAM unsettled AS
      SELECT p.id, MASK_KEEP_RIGHT(p.card, 4) AS card, p.amount
      FROM payments p LEFT JOIN settlements s
        WITHIN (0 SECONDS, 10 MINUTES) GRACE PERIOD 1 MINUTE ON p.id = s.payment
      WHERE s.batch IS NULL;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: busy-cards}
spec:
  sql: |
    CREATE TABLE busy_cards AS
      SELECT card, COUNT(*) AS payments, SUM(amount) AS spent
      FROM payments WINDOW HOPPING (SIZE 2 MINUTES, ADVANCE BY 1 MINUTE)
      GROUP BY card HAVING COUNT(*) >= 3;
