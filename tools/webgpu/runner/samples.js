// Copies between a multisampled image and an image that has each of its samples as a layer. WebGPU has no such copy.

/** @typedef {(encoder: GPUCommandEncoder) => void} Recorder */

/**
 * What a render pass must say of a depth image's stencil, if the format has one.
 * @param {GPUTextureFormat} format
 * @param {boolean} clears Whether the stencil is set to 0, and not loaded.
 * @returns {{ stencilLoadOp?: GPULoadOp, stencilStoreOp?: GPUStoreOp }}
 */
export function stencilOperations(format, clears) {
  return format.endsWith('stencil8') ? { stencilLoadOp: clears ? 'clear' : 'load', stencilStoreOp: 'store' } : {};
}

/**
 * The aspect of an image that shaders and copies read.
 * @param {GPUTexture} image
 * @returns {GPUTextureAspect}
 */
export function readAspect(image) {
  return image.format.startsWith('depth') ? 'depth-only' : 'all';
}

/** One triangle that covers the target. */
const COVER = `@vertex fn main(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
  return vec4(4 * vec2f(vec2(corner) == vec2u(2, 1)) - 1, 0, 1);
}`;

/**
 * Returns what records a draw for each sample, from `source` into `target`. One of the two is multisampled.
 * @param {GPUDevice} device
 * @param {string} code The fragment shader. If it reads a sample, it takes that sample's index as its immediate.
 * @param {GPUTexture} source
 * @param {GPUTexture} target
 * @returns {Recorder}
 */
export function sampleCopier(device, code, source, target) {
  const { format, sampleCount } = target;
  const isDepth = format.startsWith('depth');
  // WebGPU cannot upload depth, so an image with a stencil only ever starts with 0 there.
  const stencil = stencilOperations(format, true);
  const vertex = { module: device.createShaderModule({ code: COVER }) };
  const fragment = { module: device.createShaderModule({ code }), targets: isDepth ? [] : [{ format }] };
  const pipelines = Array.from({ length: sampleCount }, (_, sample) => device.createRenderPipeline({
    layout: 'auto',
    vertex,
    fragment,
    depthStencil: isDepth ? { format, depthCompare: 'always', depthWriteEnabled: true } : undefined,
    multisample: { count: sampleCount, mask: 1 << sample },
  }));
  /**
   * @param {GPUTexture} image
   * @param {number} sample
   * @param {GPUTextureAspect} aspect
   */
  const viewOf = (image, sample, aspect) => image.createView({ dimension: '2d', aspect, baseArrayLayer: image.sampleCount > 1 ? 0 : sample });

  return (encoder) => {
    for (let sample = 0; sample < Math.max(source.sampleCount, sampleCount); sample++) {
      const pipeline = pipelines[sampleCount > 1 ? sample : 0];
      const view = viewOf(target, sample, 'all');
      const pass = encoder.beginRenderPass({
        colorAttachments: isDepth ? [] : [{ view, loadOp: 'load', storeOp: 'store' }],
        depthStencilAttachment: isDepth ? { view, depthLoadOp: 'load', depthStoreOp: 'store', ...stencil } : undefined,
      });
      const entries = [{ binding: 0, resource: viewOf(source, sample, readAspect(source)) }];
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
      if (source.sampleCount > 1) pass.setImmediates(0, Uint32Array.of(sample));
      pass.draw(3);
      pass.end();
    }
  };
}
