// Uses Google's Node client on the bucket "data", and leaves "kept/large" in it. Usage: candor connect -- node client.mjs FILE
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Storage, TransferManager } from "@google-cloud/storage";

const [path] = process.argv.slice(2);
const storage = new Storage({ retryOptions: { autoRetry: false } });
const bucket = storage.bucket("data");
const large = readFileSync(path);
const read = async (name, options) => (await bucket.file(name).download(options))[0];
const names = async (query) => (await bucket.getFiles(query))[0].map((file) => file.name);

// The client compares the checksums of each upload and download.
const odd = "odd/100% a+b?#ü";
await bucket.file(odd).save("small", { resumable: false, validation: "md5" });
await bucket.file("empty").save("");
await bucket.upload(path, { destination: "streamed" });
await bucket.upload(path, { destination: "chunked", chunkSize: 256 * 1024 });
await bucket.upload(path, { destination: "packed", gzip: true });
assert.equal(String(await read(odd, { validation: "md5" })), "small");
assert.equal((await read("empty")).length, 0);
for (const name of ["streamed", "chunked", "packed"]) assert.ok(large.equals(await read(name)), name);
assert.deepEqual(await read("chunked", { start: 300_000, end: 300_009 }), large.subarray(300_000, 300_010));
await new TransferManager(bucket).downloadFileInChunks("chunked", { destination: `${path}.sliced`, chunkSizeBytes: 256 * 1024, validation: "crc32c" });
assert.ok(large.equals(readFileSync(`${path}.sliced`)));

await assert.rejects(bucket.file(odd).save("again", { resumable: false, preconditionOpts: { ifGenerationMatch: 0 } }), { code: 412 });
await assert.rejects(read("missing"), { code: 404 });
assert.deepEqual(await bucket.file("missing").exists(), [false]);

await bucket.file(odd).setMetadata({ contentType: "text/csv", metadata: { kept: "1", dropped: "2" } });
const [described] = await bucket.file(odd).setMetadata({ metadata: { dropped: null } });
assert.deepEqual([described.contentType, described.metadata], ["text/csv", { kept: "1" }]);
await bucket.combine([odd, odd], "twice");
assert.equal(String(await read("twice")), "smallsmall");
await bucket.file("twice").copy(storage.bucket("candor-lab").file("copy"));
assert.equal(String((await storage.bucket("candor-lab").file("copy").download())[0]), "smallsmall");
await bucket.file("streamed").move("kept/large");

assert.deepEqual(await names(), ["chunked", "empty", "kept/large", odd, "packed", "twice"]);
const [page, next] = await bucket.getFiles({ maxResults: 4, autoPaginate: false });
assert.equal(page.length, 4);
assert.deepEqual(await names(next), ["packed", "twice"]);
await bucket.deleteFiles({ startOffset: "l" });
await bucket.deleteFiles({ delimiter: "/" });
assert.deepEqual(await names(), ["kept/large"]);
