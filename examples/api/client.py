"""Calls shardd's public API with grpcio.

    shardd start --dir data --api 127.0.0.1:7500 &
    protoc -I proto/shardd/v1 --python_out=. kv.proto
    PYTHONPATH=. python3 examples/api/client.py 127.0.0.1:7500
"""

import queue
import sys

import grpc

import kv_pb2 as kv

# One event of a watch can be as large as a transaction, which gRPC's default limit would refuse.
channel = grpc.insecure_channel(sys.argv[1], [("grpc.max_receive_message_length", -1)])


def method(kind, name):
    """Returns one call of the service. With grpcio-tools, a generated KVStub has them all."""
    request, response = getattr(kv, name + "Request"), getattr(kv, name + "Response")
    return kind("/shardd.v1.KV/" + name, request.SerializeToString, response.FromString)


put = method(channel.unary_unary, "Put")
get = method(channel.unary_unary, "Get")
scan = method(channel.unary_stream, "Scan")
watch = method(channel.unary_stream, "Watch")
transact = method(channel.stream_stream, "Transact")


def try_transfer(source, target, amount):
    requests = queue.Queue()
    responses = transact(iter(requests.get, None))
    try:
        reads = [kv.Operation(get=kv.GetRequest(key=key)) for key in (source, target)]
        requests.put(kv.TransactRequest(operations=reads))
        have, others = (int(result.get.value) for result in next(responses).results)
        balances = {source: have - amount, target: others + amount}
        writes = [kv.Operation(put=kv.PutRequest(key=key, value=b"%d" % n)) for key, n in balances.items()]
        requests.put(kv.TransactRequest(operations=writes, commit=True))
        next(responses)
    finally:
        requests.put(None)  # this ends the stream, which rolls back unless it has committed


def transfer(source, target, amount):
    while True:
        try:
            return try_transfer(source, target, amount)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.ABORTED:  # after any other, it may have committed
                raise


put(kv.PutRequest(key=b"python/ann", value=b"100"))
put(kv.PutRequest(key=b"python/bob", value=b"0"))

events = watch(kv.WatchRequest(prefix=b"python/"))
next(events)  # every write after the first event is delivered
transfer(b"python/ann", b"python/bob", 30)
changes = next(event.changes for event in events if event.changes)
print("changed:", *(f"{c.key.decode()}={c.value.decode()}" for c in changes))
events.cancel()

for page in scan(kv.ScanRequest(prefix=b"python/")):
    for pair in page.pairs:
        print(pair.key.decode(), pair.value.decode())

try:
    get(kv.GetRequest(key=b"python/nobody"))
except grpc.RpcError as error:
    print("error:", dict(error.trailing_metadata())["shardd-error"])
