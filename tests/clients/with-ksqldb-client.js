// Drives the server at the given URL with the `ksqldb-client` package.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { setTimeout } from "node:timers/promises";

// The package's own types describe neither its export nor what its callbacks are given.
const KsqldbClient = createRequire(import.meta.url)("ksqldb-client");

const url = new URL(process.argv[2]);
const client = new KsqldbClient({ host: `http://${url.hostname}`, port: url.port });
await client.connect();

/** @param {string} what @param {() => Promise<boolean> | boolean} holds */
async function waitUntil(what, holds) {
  const deadline = Date.now() + 60_000;
  while (!(await holds())) {
    assert(Date.now() < deadline, `gave up waiting until ${what}`);
    await setTimeout(50);
  }
}

/** @param {{ name: string }[]} items */
const names = (items) => items.map((item) => item.name);

const created = await client.executeStatement(`
  CREATE STREAM orders (customer STRING KEY, amount INT)
    WITH (kafka_topic='orders', partitions=1, value_format='JSON');`);
assert.equal(created.status, 200, JSON.stringify(created));
await client.executeStatement(
  // biome-ignore lint/suspicious/noTemplateCurlyInString: it is a variable of the SQL
  "CREATE TABLE ${name} AS SELECT customer, SUM(amount) AS total FROM orders GROUP BY customer;",
  { sessionVariables: { name: "spent" } },
);

assert.deepEqual(names(await client.listStreams()), ["ORDERS"]);
assert.deepEqual(names(await client.listTables()), ["SPENT"]);
assert.deepEqual(names(await client.listTopics()), ["SPENT", "orders"]);
assert.deepEqual((await client.listQueries())[0].sinks, ["SPENT"]);
assert.deepEqual(names((await client.describeSource("orders")).fields), ["CUSTOMER", "AMOUNT"]);

for (const amount of [3, 4]) {
  const inserted = await client.insertInto("orders", { customer: "ann", amount });
  assert.deepEqual(inserted.data.rows, [{ status: "ok", seq: 0 }]);
}
await waitUntil("the total is 7", async () => {
  const { data } = await client.query("SELECT total FROM spent WHERE customer = 'ann';");
  return data.rows[0]?.TOTAL === 7;
});

/** @type {unknown[]} */
const pushed = [];
let queryId = "";
const following = client.streamQuery(
  "SELECT amount FROM orders EMIT CHANGES;",
  (/** @type {{ metadata: { queryId: string }, rows?: unknown[] }} */ { metadata, rows }) => {
    queryId = metadata.queryId;
    pushed.push(...(rows ?? []));
  },
  { properties: { "auto.offset.reset": "earliest" } },
);
await client.insertInto("orders", { customer: "bob", amount: 5 });
await waitUntil("three rows are pushed", () => pushed.length === 3);
assert.deepEqual(pushed, [{ AMOUNT: 3 }, { AMOUNT: 4 }, { AMOUNT: 5 }]);
assert.equal((await client.terminatePushQuery(queryId)).status, 200);
assert.equal((await following).status, 200);

const refused = await client.query("SELECT totl FROM spent;");
assert.equal(refused.status, 400);
assert.match(refused.error.message, /did you mean `TOTAL`/);

await client.disconnect();
