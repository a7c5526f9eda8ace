// Calls shardd's public API with @grpc/grpc-js.
//
//   shardd start --dir data --api 127.0.0.1:7500 &
//   npm install --prefix examples/api
//   node examples/api/client.js 127.0.0.1:7500
"use strict";

const path = require("node:path");
const { promisify } = require("node:util");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const definition = loader.loadSync(path.join(__dirname, "../../proto/shardd/v1/kv.proto"), { defaults: true });
const { KV } = grpc.loadPackageDefinition(definition).shardd.v1;

// One event of a watch can be as large as a transaction, which gRPC's default limit would refuse.
const kv = new KV(process.argv[2], grpc.credentials.createInsecure(), { "grpc.max_receive_message_length": -1 });
const call = (name, request) => promisify(kv[name]).call(kv, request);
const bytes = (text) => Buffer.from(String(text));

async function tryTransfer(source, target, amount) {
  const stream = kv.transact();
  const responses = stream[Symbol.asyncIterator]();
  try {
    stream.write({ operations: [source, target].map((key) => ({ get: { key } })) });
    const [have, others] = (await responses.next()).value.results.map((result) => Number(result.get.value));
    const puts = [{ key: source, value: bytes(have - amount) }, { key: target, value: bytes(others + amount) }];
    stream.write({ operations: puts.map((put) => ({ put })), commit: true });
    await responses.next();
  } finally {
    stream.end(); // this rolls back, unless it has committed
  }
}

async function transfer(source, target, amount) {
  for (;;) {
    try {
      return await tryTransfer(source, target, amount);
    } catch (error) {
      if (error.code !== grpc.status.ABORTED) throw error; // after any other, it may have committed
    }
  }
}

async function main() {
  const [prefix, ann, bob] = ["node/", "node/ann", "node/bob"].map(bytes);
  await call("put", { key: ann, value: bytes(100) });
  await call("put", { key: bob, value: bytes(0) });

  const watch = kv.watch({ prefix });
  const events = watch[Symbol.asyncIterator]();
  let event = (await events.next()).value; // every write after the first event is delivered
  await transfer(ann, bob, 30);
  while (event.changes.length === 0) event = (await events.next()).value;
  console.log("changed:", ...event.changes.map((c) => `${c.key}=${c.value}`));
  watch.cancel();

  for await (const page of kv.scan({ prefix })) {
    for (const pair of page.pairs) console.log(`${pair.key} ${pair.value}`);
  }

  await call("get", { key: bytes("node/nobody") }).catch((error) => {
    console.log("error:", error.metadata.get("shardd-error")[0]);
  });
}

main().finally(() => kv.close());
