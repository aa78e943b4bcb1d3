# The Nexmark queries, on the people, auctions and bids of an auction site. q0 to q8 follow "NEXMark:
# A Benchmark for Queries over Data Streams" by Tucker, Tufte, Papadimos and Maier; q9 to q13 follow
# Apache Beam's suite, and q14 to q22 that of the Nexmark project for Apache Flink. Each is written
# from its description. q10, which writes files, is left out.
#
# Times are milliseconds, and an auction lasts less than a day. Where several rows tie in q5 or q7,
# the descriptions give all of them; these give the one that ORDER BY puts first.
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: person}
spec:
  sql: |
    CREATE STREAM person (id BIGINT KEY, name STRING, city STRING, state STRING, date_time BIGINT)
      WITH (kafka_topic='person', value_format='JSON', partitions=4, timestamp='date_time');
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: auction}
spec:
  sql: |
    CREATE STREAM auction (id BIGINT KEY, item STRING, reserve BIGINT, seller BIGINT, category BIGINT,
                           date_time BIGINT, expires BIGINT)
      WITH (kafka_topic='auction', value_format='JSON', partitions=4, timestamp='date_time');
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: bid}
spec:
  sql: |
    CREATE STREAM bid (auction BIGINT KEY, bidder BIGINT, price BIGINT, channel STRING, url STRING,
                       date_time BIGINT)
      WITH (kafka_topic='bid', value_format='JSON', partitions=4, timestamp='date_time');
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: q0}
spec:
  sql: |
    -- Pass through: the cost of reading and writing.
    CREATE STREAM q0 AS SELECT auction, bidder, price, date_time FROM bid;
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: q1}
spec:
  sql: |
    -- Currency conversion: each bid in euros.
    CREATE STREAM q1 AS SELECT auction, bidder, 0.908 * price AS price, date_time FROM bid;
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: q2}
spec:
  sql: |
    -- Selection: the bids on a few auctions.
    CREATE STREAM q2 AS SELECT auction, price FROM bid WHERE auction % 123 = 0;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q3}
spec:
  sql: |
    -- Local item suggestion: who in three states sells in one category. As tables, the two
    -- topics match however far apart in time their records are.
    CREATE TABLE lots (id BIGINT PRIMARY KEY, seller BIGINT, category BIGINT)
      WITH (kafka_topic='auction', value_format='JSON');
    CREATE TABLE people (id BIGINT PRIMARY KEY, name STRING, city STRING, state STRING)
      WITH (kafka_topic='person', value_format='JSON');
    CREATE TABLE q3 AS
      SELECT a.id AS auction, name, city, state
      FROM (SELECT * FROM lots WHERE category = 10) a JOIN people p ON a.seller = p.id
      WHERE state IN ('OR', 'ID', 'CA');
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q4}
spec:
  sql: |
    -- Average price for a category: the mean of its auctions' winning bids.
    CREATE TABLE q4 AS
      SELECT category, AVG(price) AS price
      FROM (SELECT a.id, category, MAX(price) AS price
            FROM auction a JOIN bid b WITHIN (0 SECONDS, 1 DAY) ON a.id = b.auction
            WHERE b.date_time <= a.expires
            GROUP BY a.id, category)
      GROUP BY category;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q5}
spec:
  sql: |
    -- Hot items: the auction with the most bids in each sliding window.
    CREATE TABLE q5 AS
      SELECT WINDOWSTART AS starts, auction, COUNT(*) AS bids
      FROM bid WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS, GRACE PERIOD 1 MINUTE)
      GROUP BY auction
      QUALIFY ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY bids DESC, auction) = 1
      TTL 1 HOUR;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q6}
spec:
  sql: |
    -- Average selling price by seller: over the last ten of their auctions, whose winners are q9.
    CREATE TABLE q6 AS
      SELECT seller, AVG(price) AS price
      FROM (SELECT seller, price FROM q9
            QUALIFY ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, auction) <= 10)
      GROUP BY seller;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q7}
spec:
  sql: |
    -- Highest bid: of each ten seconds.
    CREATE TABLE q7 AS
      SELECT date_time / 10000 * 10000 AS starts, auction, bidder, price FROM bid
      QUALIFY ROW_NUMBER() OVER (PARTITION BY starts ORDER BY price DESC, date_time) = 1
      TTL 1 HOUR;
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: q8}
spec:
  sql: |
    -- Monitor new users: those who open an auction in the ten seconds in which they register.
    CREATE STREAM q8 AS
      SELECT p.id AS person, name, p.date_time / 10000 * 10000 AS starts
      FROM person p JOIN auction a WITHIN 10 SECONDS GRACE PERIOD 1 MINUTE ON p.id = a.seller
      WHERE p.date_time / 10000 = a.date_time / 10000
      QUALIFY ROW_NUMBER() OVER (PARTITION BY p.id) = 1
      TTL 1 HOUR;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q9}
spec:
  sql: |
    -- Winning bids: the highest that each auction gets while it is open.
    CREATE TABLE q9 AS
      SELECT a.id AS auction, seller, expires, bidder, price
      FROM auction a JOIN bid b WITHIN (0 SECONDS, 1 DAY) ON a.id = b.auction
      WHERE b.date_time <= a.expires
      QUALIFY ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY price DESC, b.date_time) = 1;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q11}
spec:
  sql: |
    -- User sessions: how many bids each bidder makes in each spell of activity.
    CREATE TABLE q11 AS
      SELECT bidder, COUNT(*) AS bids FROM bid WINDOW SESSION (10 SECONDS) GROUP BY bidder;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q12}
spec:
  sql: |
    -- Processing-time windows: each bidder's bids in ten seconds of the worker's clock.
    CREATE STREAM arrivals (auction BIGINT KEY, bidder BIGINT)
      WITH (kafka_topic='bid', value_format='JSON', time_source='PROCESSING');
    CREATE TABLE q12 AS
      SELECT bidder, COUNT(*) AS bids FROM arrivals WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY bidder;
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: q13}
spec:
  sql: |
    -- Bounded side input join: each bid with a row of a small table.
    CREATE TABLE side_input (id BIGINT PRIMARY KEY, label STRING)
      WITH (kafka_topic='side_input', value_format='JSON', partitions=1);
    CREATE STREAM q13 AS
      SELECT /*+ BROADCAST(s) */ auction, bidder, price, label
      FROM bid b JOIN side_input s ON b.auction % 10000 = s.id;
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: q14}
spec:
  sql: |
    -- Calculation: a filter and a projection that take some work.
    CREATE STREAM q14 AS
      SELECT auction, bidder, price,
             CASE WHEN hour BETWEEN 8 AND 18 THEN 'dayTime'
                  WHEN hour <= 6 OR hour >= 20 THEN 'nightTime'
                  ELSE 'otherTime' END AS time_of_day,
             LEN(url) - LEN(REPLACE(url, 'c', '')) AS c_count
      FROM (SELECT auction, bidder, url, 0.908 * price AS price, date_time / 3600000 % 24 AS hour FROM bid)
      WHERE price > 1000000 AND price < 50000000;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q15}
spec:
  sql: |
    -- Bidding statistics report: each day's bids, bidders and auctions, in three bands of price.
    CREATE TABLE q15 AS
      SELECT day,
             COUNT(*) AS bids,
             COUNT(*) FILTER (WHERE band = 1) AS bids_1,
             COUNT(*) FILTER (WHERE band = 2) AS bids_2,
             COUNT(*) FILTER (WHERE band = 3) AS bids_3,
             COUNT(DISTINCT bidder) AS bidders,
             COUNT(DISTINCT bidder) FILTER (WHERE band = 1) AS bidders_1,
             COUNT(DISTINCT bidder) FILTER (WHERE band = 2) AS bidders_2,
             COUNT(DISTINCT bidder) FILTER (WHERE band = 3) AS bidders_3,
             COUNT(DISTINCT auction) AS auctions,
             COUNT(DISTINCT auction) FILTER (WHERE band = 1) AS auctions_1,
             COUNT(DISTINCT auction) FILTER (WHERE band = 2) AS auctions_2,
             COUNT(DISTINCT auction) FILTER (WHERE band = 3) AS auctions_3
      FROM (SELECT *, FORMAT_TIMESTAMP(FROM_UNIXTIME(date_time), 'yyyy-MM-dd', 'UTC') AS day,
                   CASE WHEN price < 10000 THEN 1 WHEN price < 1000000 THEN 2 ELSE 3 END AS band
            FROM bid)
      GROUP BY day;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q16}
spec:
  sql: |
    -- Channel statistics report: the same for each channel, with the minute of its last bid.
    CREATE TABLE q16 WITH (key_format='JSON') AS
      SELECT channel, day,
             MAX(FORMAT_TIMESTAMP(FROM_UNIXTIME(date_time), 'HH:mm', 'UTC')) AS minute,
             COUNT(*) AS bids,
             COUNT(*) FILTER (WHERE band = 1) AS bids_1,
             COUNT(*) FILTER (WHERE band = 2) AS bids_2,
             COUNT(*) FILTER (WHERE band = 3) AS bids_3,
             COUNT(DISTINCT bidder) AS bidders,
             COUNT(DISTINCT bidder) FILTER (WHERE band = 1) AS bidders_1,
             COUNT(DISTINCT bidder) FILTER (WHERE band = 2) AS bidders_2,
             COUNT(DISTINCT bidder) FILTER (WHERE band = 3) AS bidders_3,
             COUNT(DISTINCT auction) AS auctions,
             COUNT(DISTINCT auction) FILTER (WHERE band = 1) AS auctions_1,
             COUNT(DISTINCT auction) FILTER (WHERE band = 2) AS auctions_2,
             COUNT(DISTINCT auction) FILTER (WHERE band = 3) AS auctions_3
      FROM (SELECT *, FORMAT_TIMESTAMP(FROM_UNIXTIME(date_time), 'yyyy-MM-dd', 'UTC') AS day,
                   CASE WHEN price < 10000 THEN 1 WHEN price < 1000000 THEN 2 ELSE 3 END AS band
            FROM bid)
      GROUP BY channel, day;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q17}
spec:
  sql: |
    -- Auction statistics report: each auction's bids and prices on each day.
    CREATE TABLE q17 WITH (key_format='JSON') AS
      SELECT auction, day,
             COUNT(*) AS bids,
             COUNT(*) FILTER (WHERE band = 1) AS bids_1,
             COUNT(*) FILTER (WHERE band = 2) AS bids_2,
             COUNT(*) FILTER (WHERE band = 3) AS bids_3,
             MIN(price) AS lowest, MAX(price) AS highest, AVG(price) AS mean, SUM(price) AS total
      FROM (SELECT *, FORMAT_TIMESTAMP(FROM_UNIXTIME(date_time), 'yyyy-MM-dd', 'UTC') AS day,
                   CASE WHEN price < 10000 THEN 1 WHEN price < 1000000 THEN 2 ELSE 3 END AS band
            FROM bid)
      GROUP BY auction, day;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q18}
spec:
  sql: |
    -- Find last bid: of each bidder on each auction.
    CREATE TABLE q18 WITH (key_format='JSON') AS
      SELECT bidder, auction, price, date_time FROM bid
      QUALIFY ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY date_time DESC) = 1;
---
apiVersion: weir.dev/v1alpha1
kind: MaterializedTable
metadata: {name: q19}
spec:
  sql: |
    -- Auction top-10 price: each auction's ten highest bids.
    CREATE TABLE q19 AS
      SELECT auction, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, date_time) AS place,
             bidder, price
      FROM bid QUALIFY place <= 10;
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: q20}
spec:
  sql: |
    -- Expand bid with auction: the bids in one category, with what they are for.
    CREATE STREAM q20 AS
      SELECT auction, bidder, price, item, reserve, seller
      FROM bid b JOIN (SELECT * FROM auction WHERE category = 10) a WITHIN 1 DAY ON b.auction = a.id;
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: q21}
spec:
  sql: |
    -- Add channel id: known from the channel's name, or else from the URL.
    CREATE STREAM q21 AS
      SELECT * FROM (
        SELECT auction, bidder, price, channel,
               CASE LCASE(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1'
                                   WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                                   ELSE REGEXP_EXTRACT('[&?]channel_id=([^&]*)', url, 1) END AS channel_id
        FROM bid)
      WHERE channel_id IS NOT NULL;
---
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: q22}
spec:
  sql: |
    -- Get URL directories: the first three of each bid's URL.
    CREATE STREAM q22 AS
      SELECT auction, bidder, price, parts[4] AS dir1, parts[5] AS dir2, parts[6] AS dir3
      FROM (SELECT *, SPLIT(url, '/') AS parts FROM bid);
