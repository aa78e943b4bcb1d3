-- What StandIn.java runs. `inputs` and `sinks` are the prefixes of the topics.
SET 'auto.offset.reset' = 'earliest';

CREATE STREAM orders (id STRING KEY, amount BIGINT)
  WITH (kafka_topic='${inputs}orders', value_format='JSON');
CREATE STREAM shipments (id STRING KEY, parcel BIGINT)
  WITH (kafka_topic='${inputs}shipments', value_format='JSON');
CREATE STREAM payments (id STRING KEY, account STRING, amount BIGINT)
  WITH (kafka_topic='${inputs}payments', value_format='JSON');

SET 'ksql.output.topic.name.prefix' = '${sinks}';

CREATE STREAM large_orders AS SELECT id, amount FROM orders WHERE amount >= 50;

CREATE TABLE balances AS
  SELECT account, COUNT(*) AS payments, SUM(amount) AS total FROM payments GROUP BY account;

CREATE STREAM shipped AS
  SELECT o.id, amount, parcel
  FROM orders o JOIN shipments s WITHIN 10 MINUTES GRACE PERIOD 1 HOUR ON o.id = s.id;
