// Runs exposure.wgsl for some frames. It needs `npm install webgpu`. Its arguments are the picture's height and the frames.

import { readFileSync } from 'node:fs';
import { create, globals } from 'webgpu';

const WIDTH = 4096;
const [height = 8192, frames = 200] = process.argv.slice(2).map(Number);

// The device lives only as long as `gpu`. The toggle leaves the kernels their names.
const gpu = create(['backend=vulkan', 'enable-dawn-features=disable_symbol_renaming']);
Object.assign(globalThis, globals, { gpu });
const adapter = await gpu.requestAdapter();
if (!adapter) throw new Error('no adapter');
const device = await adapter.requestDevice();
const module = device.createShaderModule({ code: readFileSync(new URL('exposure.wgsl', import.meta.url), 'utf8') });
const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST;
const buffers = [WIDTH * height, 256, WIDTH * height].map((words) => device.createBuffer({ size: 4 * words, usage }));

const kernels = Object.entries({ render: [0], measure: [0, 1], expose: [0, 2] }).map(([entryPoint, bindings]) => {
  const pipeline = device.createComputePipeline({ layout: 'auto', compute: { module, entryPoint } });
  const entries = bindings.map((binding) => ({ binding, resource: buffers[binding] }));
  return { pipeline, group: device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }) };
});

for (let frame = 0; frame < frames; frame++) {
  const encoder = device.createCommandEncoder();
  encoder.clearBuffer(buffers[1]);
  const pass = encoder.beginComputePass();
  for (const { pipeline, group } of kernels) {
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.dispatchWorkgroups(WIDTH / 256, height);
  }
  pass.end();
  device.queue.submit([encoder.finish()]);
}
await device.queue.onSubmittedWorkDone();
device.destroy();
process.exit(0);
