// Serves vkarms over standard input and output: `node main.js PACKAGE_FOLDER MARKER`.
//
// A request or reply is one line, `MARKER LENGTH JSON`, and then that many raw bytes. Everything else on
// standard output is Dawn's own log.

import { readSync, writeSync } from 'node:fs';

import { compile } from './compile.js';
import { Failure, guarded, open } from './device.js';
import { LoadedPlan } from './plan.js';
import { time } from './time.js';

/** @typedef {{ fields?: object, bytes?: Uint8Array }} Reply */

const [packageFolder, marker] = process.argv.slice(2);

/** @type {GPUDevice[]} */
const devices = [];
/** @type {import('./compile.js').Kept[]} */
const kernels = [];
/** By the number that vkarms gave each. @type {LoadedPlan[]} */
const plans = [];

/** @type {Record<string, (device: GPUDevice, request: any, bytes: Uint8Array) => Promise<Reply>>} */
const operations = {
  async compile(device, request) {
    const kernel = await compile(device, request);
    return { fields: { kept: request.keep ? kernels.push(kernel) - 1 : null } };
  },
  async load(device, { id, plan, launches }, bytes) {
    plans[id] = new LoadedPlan(device, plan, launches, { kernels, plans }, bytes);
    return {};
  },
  async relocate(_device, { moved }) {
    for (const id of moved) plans[id] = await plans[id].relocated();
    return {};
  },
  async unload(_device, { plan }) {
    plans[plan]?.destroy();
    delete plans[plan];
    return {};
  },
  async execute(_device, { plan, poison, carried }) {
    await plans[plan].execute(poison, carried);
    return {};
  },
  async read(_device, { plan, resource, start, end }) {
    return { bytes: await plans[plan].read(resource, start, end) };
  },
  async time(device, request) {
    return { bytes: await time(device, plans, request.samples, request.defers_timestamps) };
  },
};

/**
 * @param {any} request
 * @param {Uint8Array} bytes
 * @returns {Promise<Reply>}
 */
async function serve(request, bytes) {
  if (request.op === 'open') {
    const { device, adapter } = await open(packageFolder, request);
    return { fields: { device: devices.push(device) - 1, ...adapter } };
  }
  const device = devices[request.device];
  return guarded(device, () => operations[request.op](device, request, bytes));
}

/** What has been read from standard input and not yet used. */
let unread = Buffer.alloc(0);

/**
 * Reads into `buffer` from `offset` on. The end of the input means that vkarms is done.
 * @param {Uint8Array} buffer
 * @param {number} offset
 */
function readSome(buffer, offset) {
  return readSync(0, buffer, offset, Math.min(buffer.length - offset, 1 << 30), null) || process.exit(0);
}

function receive() {
  while (!unread.includes('\n')) {
    const chunk = Buffer.allocUnsafe(1 << 16);
    unread = Buffer.concat([unread, chunk.subarray(0, readSome(chunk, 0))]);
  }
  const end = unread.indexOf('\n');
  const line = unread.toString('utf8', marker.length, end);
  const request = JSON.parse(line.slice(line.indexOf('{')));
  const bytes = new Uint8Array(parseInt(line));
  let filled = unread.copy(bytes, 0, end + 1);
  unread = unread.subarray(end + 1 + filled);
  while (filled < bytes.length) filled += readSome(bytes, filled);
  return { request, bytes };
}

/** @param {Reply} reply */
function send({ fields = {}, bytes = new Uint8Array() }) {
  const head = Buffer.from(`\n${marker} ${bytes.length} ${JSON.stringify(fields)}\n`);
  // Touching process.stdout would make the pipe non-blocking, and Dawn's log would lose text.
  for (const part of [head, bytes]) {
    for (let at = 0; at < part.length; ) at += writeSync(1, part, at, Math.min(part.length - at, 1 << 30));
  }
}

// Ctrl-C reaches this process too, but it is for vkarms to finish its case and then stop us.
process.on('SIGINT', () => {});

for (;;) {
  const { request, bytes } = receive();
  try {
    send(await serve(request, bytes));
  } catch (error) {
    const { kind, message, line } = error instanceof Failure ? error : new Failure('runner', `${error}`);
    send({ fields: { failure: { kind, message, line } } });
  }
}
