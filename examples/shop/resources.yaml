# Joins each order to its customer, and keeps the revenue of each country.
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: customers}
spec:
  sql: |
    CREATE TABLE customers (id STRING PRIMARY KEY, name STRING, country STRING, tier STRING)
      WITH (kafka_topic='customers', value_format='JSON', partitions=4);
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: orders}
spec:
  sql: |
    CREATE STREAM orders (
      customer STRING KEY,
      id BIGINT,
      placed TIMESTAMP,
      items ARRAY<STRUCT<sku STRING, quantity INT>>,
      total DECIMAL(12, 2)
    ) WITH (kafka_topic='orders', value_format='JSON', partitions=4, timestamp='placed');
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: customer-orders}
spec:
  sql: |
    -- A LEFT JOIN, so that an order counts even if its customer is not known.
    CREATE STREAM customer_orders AS
      SELECT o.customer, o.id AS order_id, o.total, c.tier, IFNULL(c.country, 'unknown') AS country
      FROM orders o LEFT JOIN customers c ON o.customer = c.id;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: revenue}
spec:
  sql: |
    CREATE TABLE revenue AS
      SELECT country, COUNT(*) AS orders, SUM(total) AS total
      FROM customer_orders GROUP BY country;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: units-sold}
spec:
  sql: |
    CREATE TABLE units_sold AS
      SELECT sku, SUM(quantity) AS units FROM order_lines GROUP BY sku;
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: order-lines}
spec:
  sql: |
    CREATE STREAM order_lines AS
      SELECT customer, EXPLODE(items)->sku AS sku, EXPLODE(items)->quantity AS quantity FROM orders;
