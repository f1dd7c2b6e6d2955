// Times a batch of samples in one submit. WebGPU can time only whole passes, so each span starts a new one.

import { Failure } from './device.js';
import { readBack } from './resources.js';

/** The most queries that WebGPU allows in one set. */
const QUERIES_PER_SET = 4096;
const QUERY_BYTES = 8;

/**
 * Records a timestamp, followed by a barrier. WebGPU has no command for either, so an empty pass takes the timestamp.
 * The barrier comes from clearing `spare` twice, since Dawn puts one between two writes to the same buffer.
 * @param {GPUCommandEncoder} encoder
 * @param {GPUQuerySet} querySet
 * @param {number} index
 * @param {GPUBuffer} spare
 */
function recordTimestampAndBarrier(encoder, querySet, index, spare) {
  encoder.clearBuffer(spare);
  encoder.beginComputePass({ timestampWrites: { querySet, endOfPassWriteIndex: index } }).end();
  encoder.clearBuffer(spare);
}

/**
 * Returns the nanoseconds at both ends of each span, as 64-bit words.
 * @param {GPUDevice} device
 * @param {import('./plan.js').LoadedPlan[]} plans
 * @param {{ plan: number, fills: [number, number][], before: number | null, spans: { start: number, end: number }[] }[]} samples
 * @param {boolean} defersTimestamps Whether each timestamp needs a barrier after it.
 */
export async function time(device, plans, samples, defersTimestamps) {
  if (!device.features.has('timestamp-query')) throw new Failure('feature', "it has no 'timestamp-query'");
  const total = 2 * samples.reduce((sum, { spans }) => sum + spans.length, 0);
  const sets = Array.from({ length: Math.ceil(total / QUERIES_PER_SET) }, (_, index) =>
    device.createQuerySet({ type: 'timestamp', count: Math.min(QUERIES_PER_SET, total - index * QUERIES_PER_SET) }),
  );

  const encoder = device.createCommandEncoder();
  const spare = device.createBuffer({ size: 4, usage: GPUBufferUsage.COPY_DST });
  let query = 0;
  for (const sample of samples) {
    const loaded = plans[sample.plan];
    const { reset, timed } = loaded.plan;
    loaded.recordSteps(encoder, sample.fills.map(([target, word]) => ({ step: 'fill', target, word })));
    loaded.recordSteps(encoder, reset);
    if (sample.before !== null) plans[sample.before].recordPasses(encoder, plans[sample.before].plan.timed);
    if (sample.spans.length === 0) loaded.recordPasses(encoder, timed);
    for (const { start, end } of sample.spans) {
      const timestampWrites = {
        querySet: sets[Math.floor(query / QUERIES_PER_SET)],
        beginningOfPassWriteIndex: query % QUERIES_PER_SET,
        endOfPassWriteIndex: (query + 1) % QUERIES_PER_SET,
      };
      if (defersTimestamps) {
        const { querySet, beginningOfPassWriteIndex, endOfPassWriteIndex } = timestampWrites;
        recordTimestampAndBarrier(encoder, querySet, beginningOfPassWriteIndex, spare);
        loaded.recordPasses(encoder, timed.slice(start, end));
        recordTimestampAndBarrier(encoder, querySet, endOfPassWriteIndex, spare);
      } else {
        loaded.recordPasses(encoder, timed.slice(start, end), timestampWrites);
      }
      query += 2;
    }
  }

  const size = total * QUERY_BYTES;
  const resolved = device.createBuffer({ size, usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC });
  for (const [index, set] of sets.entries()) {
    encoder.resolveQuerySet(set, 0, set.count, resolved, index * QUERIES_PER_SET * QUERY_BYTES);
  }
  const ticks = await readBack(device, encoder, size, (staging) => encoder.copyBufferToBuffer(resolved, 0, staging, 0, size));
  // With no spans there was nothing to wait for in reading.
  await device.queue.onSubmittedWorkDone();
  for (const used of [resolved, spare, ...sets]) used.destroy();
  return ticks;
}
