// Makes pipelines from WGSL. With the `dump_shaders` toggle, Dawn logs their SPIR-V as it goes.

import { Failure } from './device.js';

/**
 * What a vertex or fragment shader needs around it to make a whole pipeline.
 * @typedef {object} Surroundings
 * @property {GPUVertexBufferLayout[]} buffers
 * @property {string | null} vertex For a fragment shader, the WGSL of a vertex shader that feeds it.
 * @property {(GPUColorTargetState | null)[]} targets
 */

/**
 * A compute shader's pipeline; or another stage, from which a draw makes its own. A fragment stage comes with a
 * vertex stage that covers the target.
 * @typedef {{ pipeline?: GPUComputePipeline, stage: GPUProgrammableStage, cover?: GPUProgrammableStage }} Kept
 */

let modules = 0;

/**
 * @param {GPUDevice} device
 * @param {string} code
 */
async function shaderModule(device, code) {
  // Dawn would answer a text that it has seen from its cache, and log nothing.
  const module = device.createShaderModule({ code: `${code}// ${modules++}` });
  const error = (await module.getCompilationInfo()).messages.find(({ type }) => type === 'error');
  if (!error) return module;
  const kind = /extension '.*' is not allowed in the current environment/.test(error.message) ? 'feature' : 'shader';
  throw new Failure(kind, error.message, error.lineNum);
}

/**
 * @param {GPUDevice} device
 * @param {{ code: string, entry: string, constants: Record<string, number>, render: Surroundings | null }} request
 * @returns {Promise<Kept>}
 */
export async function compile(device, { code, entry, constants, render }) {
  // The synchronous calls log on this thread, and so before the reply.
  const stage = { module: await shaderModule(device, code), entryPoint: entry, constants };
  if (!render) return { stage, pipeline: device.createComputePipeline({ layout: 'auto', compute: stage }) };

  const { buffers, vertex, targets } = render;
  const cover = vertex === null ? undefined : { module: await shaderModule(device, vertex) };
  // This pipeline is made only for the log.
  device.createRenderPipeline({
    layout: 'auto',
    depthStencil: { format: 'depth32float', depthWriteEnabled: true, depthCompare: 'less' },
    ...(cover ? { vertex: cover, fragment: { ...stage, targets } } : { vertex: { ...stage, buffers } }),
  });
  return { stage, cover };
}
