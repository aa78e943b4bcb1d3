# Follows two tables of a database through Debezium's topics, in Avro, with no transform in Connect.
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: customers}
spec:
  sql: |
    -- Debezium's key is a record of the primary key's columns. `tier` is NULL in the changes from
    -- before the database had it.
    CREATE TABLE customer_changes (
      pk STRUCT<id INT> PRIMARY KEY,
      after STRUCT<name STRING, country STRING, tier STRING>
    ) WITH (kafka_topic='shop.public.customers', format='AVRO', partitions=3);

    -- A deletion has no `after`, so it removes the row whether or not a tombstone follows.
    CREATE TABLE customers WITH (kafka_topic='shop.customers') AS
      SELECT pk, after->name, after->country, after->tier
      FROM customer_changes WHERE after IS NOT NULL;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: orders}
spec:
  sql: |
    CREATE TABLE order_changes (
      pk STRUCT<id INT> PRIMARY KEY,
      after STRUCT<customer_id INT, total DECIMAL(10, 2), placed_at TIMESTAMP, due_on DATE>
    ) WITH (kafka_topic='shop.public.orders', format='AVRO', partitions=3);

    CREATE TABLE orders WITH (kafka_topic='shop.orders') AS
      SELECT pk, after->* FROM order_changes WHERE after IS NOT NULL;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: customer-orders}
spec:
  sql: |
    CREATE TABLE customer_orders WITH (kafka_topic='shop.customer-orders') AS
      SELECT o.pk AS pk, o.total, c.country
      FROM orders o JOIN customers c ON STRUCT(id := o.customer_id) = c.pk;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: revenue}
spec:
  sql: |
    -- What the database's own GROUP BY would give: a change to either table corrects the totals.
    CREATE TABLE revenue WITH (kafka_topic='shop.revenue') AS
      SELECT country, COUNT(*) AS orders, SUM(total) AS total
      FROM customer_orders GROUP BY country;
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: order-audit}
spec:
  sql: |
    -- The same topic as events, each with the row before and after it.
    CREATE STREAM order_events (
      pk STRUCT<id INT> KEY,
      op STRING,
      before STRUCT<customer_id INT, total DECIMAL(10, 2)>,
      after STRUCT<customer_id INT, total DECIMAL(10, 2)>
    ) WITH (kafka_topic='shop.public.orders', format='AVRO', partitions=3);

    -- Events that are older than the snapshot of the customers join the snapshot's rows.
    CREATE STREAM order_audit WITH (kafka_topic='shop.order-audit', format='JSON') AS
      SELECT c.pk AS customer, e.pk->id AS order_id, op, c.name,
             IFNULL(e.after->total, CAST(0 AS DECIMAL(10, 2)))
               - IFNULL(e.before->total, CAST(0 AS DECIMAL(10, 2))) AS change
      FROM order_events e JOIN customers c
        ON STRUCT(id := IFNULL(e.after->customer_id, e.before->customer_id)) = c.pk;
