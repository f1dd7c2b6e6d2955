// Copies between a multisampled image and an image that has each of its samples as a layer. WebGPU has no such copy.

/** @typedef {(encoder: GPUCommandEncoder) => void} Recorder */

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
   */
  const viewOf = (image, sample) => image.createView({ dimension: '2d', baseArrayLayer: image.sampleCount > 1 ? 0 : sample });

  return (encoder) => {
    for (let sample = 0; sample < Math.max(source.sampleCount, sampleCount); sample++) {
      const pipeline = pipelines[sampleCount > 1 ? sample : 0];
      const view = viewOf(target, sample);
      const pass = encoder.beginRenderPass({
        colorAttachments: isDepth ? [] : [{ view, loadOp: 'load', storeOp: 'store' }],
        depthStencilAttachment: isDepth ? { view, depthLoadOp: 'load', depthStoreOp: 'store' } : undefined,
      });
      const entries = [{ binding: 0, resource: viewOf(source, sample) }];
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
      if (source.sampleCount > 1) pass.setImmediates(0, Uint32Array.of(sample));
      pass.draw(3);
      pass.end();
    }
  };
}
