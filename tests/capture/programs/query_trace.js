// Loads a trace into Perfetto's trace processor, and prints each text that an SQL query returns on a line.
//
// Its arguments are the folder of Perfetto's viewer, the trace and the query. The viewer has the trace processor as
// WebAssembly, with a script for a web worker that speaks the protocol of Perfetto's `trace_processor.proto`.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { runInThisContext } from 'node:vm';

const [viewer, trace, query] = process.argv.slice(2);

// The numbers of methods and fields in that protocol.
const [APPEND_TRACE_DATA, FINALIZE_TRACE_DATA, QUERY_STREAMING] = [1, 2, 3];
const [STREAM_MESSAGE, REQUEST, FATAL_ERROR, TRACE_DATA, QUERY_ARGS, SQL] = [1, 2, 5, 101, 103, 1];
const [APPEND_RESULT, QUERY_RESULT, ERROR, BATCH, STRING_CELLS] = [201, 203, 2, 3, 5];

/** @type {(value: number) => number[]} */
const varint = (value) => (value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))]);
/** @type {(number: number, bytes: Uint8Array) => Buffer} */
const field = (number, bytes) => Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);

/**
 * The contents of each field with this number in some messages, which may hold only varints and bytes.
 * @param {Buffer[]} messages
 * @param {number} wanted
 * @returns {Buffer[]}
 */
function fields(messages, wanted) {
  const bytes = Buffer.concat(messages);
  let at = 0;
  /** @type {() => number} */
  const next = () => {
    const byte = bytes[at++];
    return byte >= 128 ? byte - 128 + 128 * next() : byte;
  };
  const found = [];
  while (at < bytes.length) {
    const key = next();
    const value = next();
    if (key % 8 !== 2) continue;
    if (key >> 3 === wanted) found.push(bytes.subarray(at, at + value));
    at += value;
  }
  return found;
}

/** The worker's global object. @type {{ location: { href: string }, onmessage?: (event: object) => void }} */
const self = { location: { href: '' } };
/** What the script loads its WebAssembly with. */
class FileRequest {
  response = Buffer.alloc(0);
  /** @type {(method: string, name: string) => void} */
  open = (_method, name) => {
    this.response = readFileSync(join(viewer, name));
  };
  send() {}
}
// The script refuses to run in Node, so it must not see `process`.
const script = readFileSync(join(viewer, 'engine_bundle.js'), 'utf8');
runInThisContext(`(self, XMLHttpRequest, WorkerGlobalScope, process) => {${script}\n}`)(self, FileRequest, Object, undefined);
await setImmediate();

/** @type {Buffer[]} */
const replies = [];
/** @type {{ postMessage: (bytes: Uint8Array) => void, onmessage?: (event: { data: Uint8Array }) => void }} */
const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
self.onmessage?.({ data: port });
/** @type {(method: number, ...rest: Buffer[]) => void} */
const send = (method, ...rest) => port.onmessage?.({ data: field(STREAM_MESSAGE, Buffer.concat([Buffer.from([REQUEST * 8, method]), ...rest])) });
send(APPEND_TRACE_DATA, field(TRACE_DATA, readFileSync(trace)));
send(FINALIZE_TRACE_DATA);
send(QUERY_STREAMING, field(QUERY_ARGS, field(SQL, Buffer.from(query))));

const messages = fields(replies, STREAM_MESSAGE);
const results = fields(messages, QUERY_RESULT);
const errors = [...fields(messages, FATAL_ERROR), ...fields([...fields(messages, APPEND_RESULT), ...results], ERROR)].join('');
if (errors || results.length === 0) throw new Error(errors || 'the trace processor did not answer');
process.stdout.write(fields(fields(results, BATCH), STRING_CELLS).join('').replaceAll('\0', '\n'));
