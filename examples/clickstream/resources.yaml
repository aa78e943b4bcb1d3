# Drops crawlers from a site's requests, then finds visits and pages that are failing.
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: pageviews}
spec:
  sql: |
    -- `requests` is declared before the subject, so only this resource sees it.
    CREATE STREAM requests (visitor STRING KEY, seen TIMESTAMP, url STRING, status INT, agent STRING)
      WITH (kafka_topic='requests', value_format='JSON', partitions=4, timestamp='seen');
    
    CREATE STREAM pageviews AS
      SELECT visitor, URL_EXTRACT_PATH(url) AS page, status FROM requests
      WHERE LCASE(IFNULL(agent, '')) NOT LIKE '%bot%';
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: visits}
spec:
  sql: |
    CREATE TABLE visits AS
      SELECT visitor, COUNT(*) AS views, EARLIEST_BY_OFFSET(page) AS landing_page
      FROM pageviews WINDOW SESSION (30 MINUTES) GROUP BY visitor;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: failing-pages}
spec:
  sql: |
    CREATE TABLE failing_pages AS
      SELECT page, COUNT(*) AS views, SUM(CASE WHEN status >= 500 THEN 1 ELSE 0 END) AS failures
      FROM pageviews WINDOW TUMBLING (SIZE 5 MINUTES, GRACE PERIOD 1 MINUTE)
      GROUP BY page
      HAVING SUM(CASE WHEN status >= 500 THEN 1 ELSE 0 END) >= 2
      EMIT FINAL;
